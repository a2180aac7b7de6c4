"""What the model saw of a function, what it wrote, and where it first departs from Clang."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from os import PathLike
from pathlib import Path

from codegen_ll import DEFAULT_BEAM, native
from codegen_ll.compact.constrained import ConstrainedProposer
from codegen_ll.compact.divergence import Divergence, first_divergence
from codegen_ll.compact.trace import Choice, TracedStep, trace
from codegen_ll.levels import Level
from codegen_ll.representations.compact import NotEncodable, encode
from codegen_ll.system.errors import InputError
from codegen_ll.translation import Translator

_TOKENS_PER_LINE = 6


@dataclass(frozen=True)
class Explanation:
    name: str
    file: str
    line: int
    source: str
    tokens: list[tuple[str, str]]
    """The text and the declared type of each token."""
    steps: list[TracedStep]
    exact: bool
    divergence: Divergence | None

    def token(self, position: int) -> str:
        return f"{position}:{self.tokens[position][0]}"

    def rival(self, choice: Choice) -> str:
        return f"{choice.piece} at {self.token(choice.position)} ({choice.probability:.2f})"

    @property
    def verdict(self) -> str:
        if self.exact:
            return "exact"
        if not (found := self.divergence):
            return "not exact" if self.steps else "the search did not bring the function to an end"
        return (
            f"step {found.step} is the first that differs: the model wrote `{found.written}` at "
            f"{self.token(self.steps[found.step].chosen.position)}, where Clang's body has "
            f"`{found.expected}` at {self.token(found.expected_position)}"
        )

    def token_lines(self) -> list[str]:
        shown = [
            self.token(position) + f" <{declared}>" * bool(declared)
            for position, (_, declared) in enumerate(self.tokens)
        ]
        starts = range(0, len(shown), _TOKENS_PER_LINE)
        return ["   ".join(shown[start : start + _TOKENS_PER_LINE]) for start in starts]

    def step_lines(self) -> list[str]:
        """A line for each step, in order: its number, token, probability, piece and rivals."""
        return [
            f"{number:4}  {self.token(chosen.position):18} {chosen.probability:.3f}  {chosen.piece}"
            + f"    rivals: {'; '.join(map(self.rival, rivals))}" * bool(rivals)
            for number, (chosen, rivals) in enumerate(self.steps)
        ]

    def text(self) -> str:
        wrong = self.divergence and self.divergence.step
        steps = [f"{' >'[at == wrong]} {line}" for at, line in enumerate(self.step_lines())]
        tokens = [f"  {line}" for line in self.token_lines()]
        title = f"{self.file}:{self.line}: {self.name}: {self.verdict}"
        return "\n".join([title, "tokens:", *tokens, "steps:", *steps, ""])


def explain(
    file: native.CFile | str | PathLike[str],
    function: str | None = None,
    model: str | PathLike[str] | None = None,
    *,
    level: Level | None = None,
    beam: int = DEFAULT_BEAM,
) -> list[Explanation]:
    """Explains the function of that name, or else each one that the file itself defines."""
    file = file if isinstance(file, native.CFile) else native.CFile(Path(file))
    proposer = Translator(model, level=level, beam=beam).proposer
    if not isinstance(proposer, ConstrainedProposer):
        raise InputError("explain needs a model of the compact representation")
    defined = native.compile_c(file, proposer.level).functions
    wanted = [one.name == function if function else one.in_main_file for one in defined]
    if not any(wanted):
        raise InputError(
            f"{file.path} defines no function" + f" called {function}" * bool(function)
        )
    functions = [*compress(defined, wanted)]
    located = compress(native.compile_c(file, proposer.level, for_training=True).functions, wanted)
    explanations = []
    for one, teacher, (words, steps) in zip(
        functions, located, trace(proposer, functions, beam), strict=True
    ):
        exact = bool(words) and one.compare(words).exact
        divergence = None
        with suppress(NotEncodable):
            divergence = None if exact else first_divergence(one, words, encode(teacher).program)
        place = (one.name, one.file, one.line, one.text)
        explanations.append(Explanation(*place, one.token_texts(), steps, exact, divergence))
    return explanations
