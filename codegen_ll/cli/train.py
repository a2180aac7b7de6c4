"""Train a model. The same command resumes the run.

example: codegen-ll train data -o run --minutes 60
"""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from codegen_ll.cli import options
from codegen_ll.cli.status import INTERRUPTED, exit_status
from codegen_ll.errors import InputError
from codegen_ll.training.launch import in_processes

_DEFAULT_MINUTES = 60.0


def add_arguments(parser: ArgumentParser) -> None:
    whole, real = options.positive(int), options.positive(float)
    parser.add_argument("data", type=Path, metavar="DATA", help="a data set, or a packed one")
    parser.add_argument(
        "-o", dest="output", type=Path, required=True, metavar="RUN", help="the run's folder"
    )
    parser.add_argument(
        "--preset",
        choices=("tiny", "cpu", "gpu"),
        default="cpu",
        help="the size (default: %(default)s)",
    )
    parser.add_argument(
        "--max-steps", type=whole, metavar="N", help="end after this many steps in all"
    )
    parser.add_argument(
        "--minutes",
        type=real,
        metavar="N",
        help=f"end after this much training in all (default: {_DEFAULT_MINUTES:g})",
    )
    parser.add_argument(
        "--seed",
        type=int,
        metavar="N",
        help="for the weights and the order of the data (default: 0)",
    )
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), help="default: cuda, where there is one"
    )
    parser.add_argument(
        "--processes",
        type=whole,
        default=1,
        metavar="N",
        help="ranks on this machine: one a GPU, or one a core",
    )
    parser.add_argument(
        "--compile", action="store_true", help="use torch.compile: slower to start, faster after"
    )
    parser.add_argument(
        "--save-every",
        type=real,
        default=300.0,
        metavar="SECONDS",
        help="also validates (default: %(default)s)",
    )
    changes = parser.add_argument_group("changes to the preset")
    for name in (
        "width",
        "encoder-layers",
        "decoder-layers",
        "tokens-per-batch",
        "batches-per-step",
    ):
        changes.add_argument(f"--{name}", type=whole, metavar="N")
    changes.add_argument("--learning-rate", type=real, metavar="RATE")


def _train(arguments: Namespace) -> int:
    import torch

    from codegen_ll import packing
    from codegen_ll.training.ranks import joined
    from codegen_ll.training.run import train
    from codegen_ll.training.settings import PRESETS, Budget

    def given(*names: str) -> dict[str, int]:
        return {
            name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None
        }

    preset = PRESETS[arguments.preset]
    shape = replace(preset.shape, **given("width", "encoder_layers", "decoder_layers"))
    settings = replace(
        preset,
        shape=shape,
        **given("tokens_per_batch", "batches_per_step", "learning_rate", "seed"),
    )
    budget = Budget(
        arguments.max_steps,
        arguments.minutes or (None if arguments.max_steps else _DEFAULT_MINUTES),
    )
    if arguments.device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device")
    device = arguments.device or ("cuda" if torch.cuda.is_available() else "cpu")
    with packing.opened(arguments.data) as dataset, joined(device) as ranks:
        finished = train(
            dataset,
            arguments.output,
            settings,
            budget,
            ranks,
            compiled=arguments.compile,
            save_every=arguments.save_every,
        )
    if ranks.leads and finished:
        print(f"the model is in {arguments.output}")
    elif ranks.leads:
        print("stopped and saved; the same command resumes the run", file=sys.stderr)
    return 0 if finished else INTERRUPTED


def run(arguments: Namespace) -> int:
    if arguments.processes == 1:
        return _train(arguments)
    return in_processes(lambda: exit_status(lambda: _train(arguments)), arguments.processes)
