"""How sure a model must be of a body for an unchecked translation to keep it at that level."""

import json
import math
from pathlib import Path

from codegen_ll.models.folder import checksum_of_weights, damage_in
from codegen_ll.system.files import write_json

CALIBRATION = "confidence.json"
UNCALIBRATED = math.log(0.9)
"""The threshold of a model that has none: it must give the whole body a probability of 0.9."""


def load_threshold(folder: Path) -> float:
    """The least log-probability of a body that is kept. It holds only for the weights that it
    was measured with."""
    if not (folder / CALIBRATION).is_file():
        return UNCALIBRATED
    with damage_in(folder):
        stored = json.loads((folder / CALIBRATION).read_bytes())
        is_current = stored["weights"] == checksum_of_weights(folder)
        return float(stored["least_log_probability"]) if is_current else UNCALIBRATED


def save_threshold(folder: Path, threshold: float) -> None:
    content = {"least_log_probability": threshold, "weights": checksum_of_weights(folder)}
    write_json(folder / CALIBRATION, content)
