"""The options of a training run, and its messages. Several commands share them."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import cluster, options
from codegen_ll.cli.exits import INTERRUPTED
from codegen_ll.system.errors import InputError
from codegen_ll.training import DEFAULT_MINUTES, DEVICES, PRECISIONS, SHIPPED

if TYPE_CHECKING:
    from codegen_ll.training.planning import Run

_WHOLE, _REAL = options.positive(int), options.positive(float)
_SHAPE = {
    "width": _WHOLE,
    "encoder_layers": _WHOLE,
    "decoder_layers": _WHOLE,
    "window": _WHOLE,
    "dropout": options.share,
}
_SETTINGS = {
    "tokens_per_batch": _WHOLE,
    "batches_per_step": _WHOLE,
    "longest_function": _WHOLE,
    "vocabulary_words": _WHOLE,
    "learning_rate": _REAL,
    "easy_share": options.share,
    "seed": int,
}
_OBJECTIVES: dict[str, Any] = {
    **{
        name: str
        for kind in ("mlm", "ae", "mt", "bt")
        for name in (f"{kind}_steps", f"lambda_{kind}")
    },
    "mlm_share": options.share,
}
_EECS_OBJECTIVES = {
    "contrast": "to match a program's IR across levels",
    "recovery": "to recover the source",
}
_EECS_PRESETS = ("eecs", "eecs-meaning", "eecs-recover", "eecs-paper")
_TRANSCODER = {"width": "--emb_dim", "longest_function": "--max_len"}
_CHANGES = (
    *_SHAPE,
    *_SETTINGS,
    *_OBJECTIVES,
    *_EECS_OBJECTIVES,
    "layers",
    "heads",
    "graph",
    "buckets",
)
_PLAIN = (
    "preset", "start_from", "max_steps", "minutes", "patience", "save_every", "codes", "device",
    "precision", "processes", "loaders", "more",
)  # fmt: skip


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", type=Path, required=True, metavar="RUN", help="the run's folder")
    add(
        "--preset",
        choices=("tiny", "cpu", "gpu", "small", "medium", "paper", *_EECS_PRESETS),
        help="default: cpu; for text, small; for graphs, eecs; for recover, eecs-recover",
    )
    add(
        "--from",
        "--reload_model",
        dest="start_from",
        metavar="DIR",
        help=f"begin with this model, or with `{SHIPPED}`",
    )
    add(
        "--more",
        type=Path,
        metavar="DIR",
        help="also train on each data set in DIR, from the first save after it is finished",
    )
    add("--max-steps", type=_WHOLE, metavar="N", help="end after this many steps in all")
    add(
        "--minutes",
        type=_REAL,
        metavar="N",
        help=f"end after this much training in all (default: {DEFAULT_MINUTES:g})",
    )
    add(
        "--patience",
        type=_WHOLE,
        metavar="N",
        help="end after this many validations without a new best",
    )
    add(
        "--save-every",
        type=_REAL,
        default=300.0,
        metavar="SECONDS",
        help="save and validate this often (default: %(default)s)",
    )
    add("--device", choices=DEVICES, help="default: cuda, where there is one")
    add("--precision", choices=PRECISIONS, help="default: the device's fastest")
    add(
        "--processes",
        type=_WHOLE,
        default=1,
        metavar="N",
        help="data-parallel processes on each machine: one for each GPU, or for each core",
    )
    add(
        "--loaders",
        type=options.count,
        metavar="N",
        help="processes that build each rank's batches ahead (default: up to 3 for a GPU, else 0)",
    )
    add("--compile", action="store_true", help="use torch.compile: slower to start, faster after")
    changes = parser.add_argument_group("changes to the preset")
    for name, kind in (_SHAPE | _SETTINGS | _OBJECTIVES).items():
        spellings = dict.fromkeys(
            [f"--{name.replace('_', '-')}", _TRANSCODER.get(name, f"--{name}")]
        )
        changes.add_argument(
            *spellings, dest=name, type=kind, metavar="TEXT" if kind is str else "N"
        )
    changes.add_argument(
        "--layers", "--n_layers", type=_WHOLE, metavar="N", help="in the encoder and in the decoder"
    )
    changes.add_argument("--heads", "--n_heads", type=_WHOLE, metavar="N")
    changes.add_argument(
        "--codes", type=Path, metavar="FILE", help="fastBPE's codes, in place of learning some"
    )
    changes.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="a run for each combination, in folders under RUN",
    )
    eecs = parser.add_argument_group("EECS")
    eecs.add_argument(
        "--graph", choices=("gat", "gcn", "ggnn", "none"), help="the network over the blocks"
    )
    eecs.add_argument(
        "--buckets",
        type=_WHOLE,
        metavar="N",
        help="rows that the words of instructions are hashed into",
    )
    for name, meaning in _EECS_OBJECTIVES.items():
        eecs.add_argument(
            f"--no-{name}",
            dest=name,
            action="store_false",
            default=None,
            help=f"do not learn {meaning}",
        )
    cluster.add_arguments(parser, array=False)


def _sweep_axes(sweeps: list[str]) -> dict[str, list[Any]]:
    axes = {}
    for sweep in sweeps:
        option, _, values = sweep.removeprefix("--").partition("=")
        name = option.replace("-", "_")
        kind: Any = (_SHAPE | _SETTINGS).get(name)
        if not kind:
            raise InputError(
                f"--sweep takes one of {', '.join(_SHAPE | _SETTINGS)}, not {option!r}"
            )
        try:
            axes[name] = [*map(kind, values.split(","))]
        except (ValueError, ArgumentTypeError) as error:
            raise InputError(f"--sweep {sweep}: {error}") from None
    return axes


def parse(arguments: Namespace, data: Path, *, validates_first: bool = False) -> list["Run"]:
    """One run, or the runs of a sweep."""
    from codegen_ll.training.planning import Run

    cluster.wanted(arguments)  # refuses a stray option before any work is done
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return Run(
        data,
        arguments.output,
        changes={name: given[name] for name in _CHANGES if name in given},
        compiled=arguments.compile,
        validates_first=validates_first,
        **{name: given[name] for name in _PLAIN if name in given},
    ).sweep(**_sweep_axes(arguments.sweep))


def _is_leader() -> bool:
    """Under torchrun every rank runs the command, and only the first prints."""
    return os.environ.get("RANK", "0") == "0"


def _submit(runs: list["Run"], arguments: Namespace) -> int:
    from codegen_ll.training.submission import job_scripts, submit

    if arguments.dry_run:
        print(*job_scripts(runs, cluster.resources(arguments)), sep="\n")
    else:
        for folder, job in submit(runs, cluster.resources(arguments)).items():
            print(f"job {job}: {folder}")
    return 0


def train_or_submit(runs: list["Run"], arguments: Namespace) -> int:
    from codegen_ll.training.jobs import train

    if arguments.slurm:
        return _submit(runs, arguments)
    for run in runs:
        if not train(run):
            if _is_leader():
                print("stopped and saved; the same command resumes the run", file=sys.stderr)
            return INTERRUPTED
        if _is_leader():
            print(f"the model is in {run.folder}")
    return 0
