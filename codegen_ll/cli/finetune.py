"""Go on training the shipped model, or another, on your own code, and see whether it helped.

example: codegen-ll finetune my-project -o run --minutes 10
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from codegen_ll.cli import datasets, options, runs
from codegen_ll.training import SHIPPED
from codegen_ll.training import folder as run_folder

if TYPE_CHECKING:
    from codegen_ll.training.planning import Run

_ROWS = {
    "valid_exact": ("exact, %", ".1f"),
    "valid_token_accuracy": ("token accuracy, %", ".2f"),
    "valid_loss": ("loss", ".4f"),
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    datasets.add_arguments(parser)
    runs.add_arguments(parser)
    parser.set_defaults(start_from=SHIPPED)


def _print_scores(run: "Run") -> None:
    from codegen_ll.tasks.finetune import compare

    if not (comparison := compare(run)):
        print("no function was held out, so the run has no score")
        return
    before, after, seen_before = comparison
    title = f"held-out functions: {after['valid_functions']}"
    print(f"{title:28}{'before':>8}{'after':>10}")
    for key, (name, layout) in _ROWS.items():
        print(f"{name:28}{before[key]:8{layout}}{after[key]:10{layout}}")
    if seen_before:
        print(f"the starting model had been trained on {seen_before} of the held-out functions")
    if after["valid_loss"] >= before["valid_loss"]:
        print(
            f"the loss did not fall; {run.folder / run_folder.BEST} has the model with the lowest"
        )


def run(arguments: Namespace) -> int:
    from codegen_ll.system.workers import Executor
    from codegen_ll.tasks.finetune import build_data

    planned = runs.parse(arguments, arguments.output / run_folder.DATA, validates_first=True)
    dataset = build_data(
        arguments.sources,
        arguments.output,
        datasets.recipe_from(arguments),
        Executor(arguments.jobs),
        flags=arguments.flags,
        held_out=arguments.valid,
    )
    datasets.summarise(dataset)
    status = runs.train_or_submit(planned, arguments)
    for one in () if status or arguments.slurm else planned:
        if arguments.sweep:
            print(f"{one.folder}:")
        _print_scores(one)
    return status
