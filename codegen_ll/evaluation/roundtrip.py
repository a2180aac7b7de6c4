"""Encodes each function of a file and decodes it again, with no model between."""

from dataclasses import dataclass, field

from codegen_ll import native
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.judging import judge
from codegen_ll.levels import Level
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.interface import representation


@dataclass
class Roundtrip:
    functions: int
    compile: int = 0
    inexact: list[str] = field(default_factory=list)


def roundtrip(source: SourceFile, name: str, level: Level) -> Roundtrip:
    """The words are decoded in a unit that was compiled as `translate` compiles it."""
    codec, unit = representation(name), native.compile_c(source.file, level)
    teachers = native.compile_c(source.file, level, for_training=True).functions
    outcome, verified = Roundtrip(len(teachers)), {}
    for number, (teacher, function) in enumerate(zip(teachers, unit.functions, strict=True)):
        try:
            body = codec.decode(function, codec.encode(teacher).program)
        except NotEncodable as error:
            problem = str(error)
        else:
            verdict = judge(function, body, executes=False, explains=True)
            problem = verdict.problem
            if verdict.verifies:
                verified[number] = body
        if problem:
            outcome.inexact.append(f"{function.file}:{function.line}: {function.name}: {problem}")
    outcome.compile = len(compiling(unit, verified))
    return outcome
