"""Finds the confidence below which `--unchecked --step-down` rejects a model's body, and stores it
in the model's folder. Run it on validation projects whenever the weights change:

    python benchmarks/calibrate.py codegen_ll/shipped/O1 trees/{zlib,libyaml}/compile_commands.json

The threshold is the lowest log-probability at which the bodies that are kept are right often
enough. Each project weighs the same.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from codegen_ll import native
from codegen_ll.evaluation import Evaluator
from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.translation import Translator
from codegen_ll.translation.confidence import save_threshold

LOWEST = -12.0
SHOWN = (-0.1, -0.2, -0.5, -1, -2, -3, -5, -8, LOWEST)


class Floored:
    """A model whose search gives up below `LOWEST`, which saves most of its time."""

    def __init__(self, folder: Path) -> None:
        self._model = Translator(folder).proposer
        self.level, self.representation = self._model.level, self._model.representation

    def propose(self, functions: Sequence[native.Function], beam: int) -> object:
        return self._model.propose_above(functions, beam, LOWEST)


def curve(scores: Sequence[FunctionScore]) -> Iterator[tuple[float, float, float]]:
    """Yields (threshold, share kept, share of those that are right), highest threshold first."""
    sizes = Counter(score.project for score in scores)
    sound = [one for one in scores if one.verdict.verifies and not one.steered]
    kept = right = 0.0
    for score in sorted(sound, key=lambda one: -one.log_probability):
        weight = 1 / sizes[score.project] / len(sizes)
        kept, right = kept + weight, right + weight * score.verdict.is_right
        yield score.log_probability, kept, right / kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--right", type=float, default=0.97, help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    evaluator = Evaluator(Floored(options.model))
    scores = evaluator.evaluate(options.sources, jobs=options.jobs, for_page=False).scores
    points = [*curve(scores)]
    if not (enough := [point for point in points if point[2] >= options.right]):
        raise SystemExit("the model is right too seldom at every threshold")
    print(f"{len(scores)} functions\nthreshold   kept  right")
    for threshold in SHOWN:
        if above := [point for point in points if point[0] >= threshold]:
            print("{:9.2f} {:6.1%} {:6.1%}".format(threshold, *above[-1][1:]))
    print("{:9.2f} {:6.1%} {:6.1%}  stored".format(*enough[-1]))
    save_threshold(options.model, enough[-1][0])


if __name__ == "__main__":
    main()
