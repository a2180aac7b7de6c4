"""Shows a run: a progress bar, a line of JSON at each save, and TensorBoard's events."""

import json
import math
import sys
from pathlib import Path
from typing import Self

from tensorboardX import SummaryWriter

from codegen_ll.system.bars import Bar
from codegen_ll.training.folder import EVENTS, LOG, describe


class Monitor:
    def __init__(self, folder: Path, used: float, step: int) -> None:
        if step:
            print(f"resuming at step {step}", file=sys.stderr)
        self.folder, self.exact = folder, "not known yet"
        layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        self.bar = Bar(total=1.0, initial=min(used, 1.0), bar_format=layout, disable=None)
        self.events = SummaryWriter(str(folder / EVENTS), purge_step=step + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()
        self.events.close()

    def stepped(self, used: float, loss: float, tokens_per_second: float) -> None:
        note = f"loss {loss:.4f}, {tokens_per_second:,.0f} tokens/s, valid exact {self.exact}"
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.update(min(used, 1.0) - self.bar.n)

    def log(self, figures: dict[str, float], finished: bool) -> None:
        record = {key: value for key, value in figures.items() if math.isfinite(value)}
        if "valid_exact" in record:
            self.exact = f"{record['valid_exact']:.1f}%"
        Bar.write(describe(record), sys.stderr)
        with (self.folder / LOG).open("a") as log:
            print(json.dumps(record | {"finished": finished}), file=log)
        for key, value in record.items():
            self.events.add_scalar(key, value, record["step"])
        self.events.flush()
