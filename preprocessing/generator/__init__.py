"""Random C, with every form of expression and statement in every position and at every type.

The programs compile, and are not meant to run.
"""

from pathlib import Path
from random import Random

from codegen_ll.preprocessing.generator.declarations import Declarations
from codegen_ll.preprocessing.generator.flow import FlowDefinition
from codegen_ll.preprocessing.generator.specials import MainDefinition, RecordDefinition
from codegen_ll.preprocessing.generator.statements import Definition
from codegen_ll.system.files import write_text

FUNCTIONS_PER_FILE = 25
_SHARES = {Definition: 0.68, FlowDefinition: 0.2, RecordDefinition: 0.12}
_FILES_WITH_MAIN = 0.5


def program(seed: int | str) -> str:
    declarations = Declarations(Random(seed))
    random = declarations.random
    kinds = random.choices([*_SHARES], [*_SHARES.values()], k=FUNCTIONS_PER_FILE)
    if random.random() < _FILES_WITH_MAIN:
        kinds[-1] = MainDefinition
    functions = [kind(declarations).text() for kind in kinds]
    return "\n".join([*declarations.lines, *functions, ""])


def generate(folder: Path, functions: int) -> Path:
    """Writes at least `functions` functions, and deletes extra files from an earlier call."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"generated_{seed:06}.c" for seed in range(-(-functions // FUNCTIONS_PER_FILE))]
    for seed, name in enumerate(names):
        write_text(folder / name, program(seed))
    for stale in set(folder.glob("generated_*.c")) - {folder / name for name in names}:
        stale.unlink()
    return folder
