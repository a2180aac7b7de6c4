"""Go on training the shipped model, or another, on your own code.

example: codegen-ll finetune my-project -o run --minutes 10
"""

from argparse import ArgumentParser, Namespace

from codegen_ll.cli import options, preprocess, train
from codegen_ll.training import folder as run_folder


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    preprocess.add_build_arguments(parser)
    train.add_run_arguments(parser)
    parser.set_defaults(start_from=train.SHIPPED)


def run(arguments: Namespace) -> int:
    from codegen_ll.system.workers import Executor

    arguments.data = arguments.output / run_folder.DATA
    here = Namespace(**vars(arguments) | {"output": arguments.data})
    with run_folder.locked(arguments.output):
        preprocess.build(
            arguments.sources, arguments.flags, arguments.valid, here, Executor(arguments.jobs)
        )
    return train.run(arguments)
