"""Input noise for MLM and denoising. Both keep the last piece, which ends the function."""

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.text.network import FIRST_PIECE, MASK

PREDICTED_SHARE = 0.15
_MASKED, _REPLACED = 0.8, 0.1
_DROPPED, _BLANKED, _SHUFFLE_DISTANCE = 0.1, 0.1, 3


def masked(pieces: Array, vocabulary_size: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Returns MLM's masked input, and a mask of the pieces that are to be predicted."""
    predicted = np.zeros(len(pieces), bool)
    predicted[random.choice(len(pieces) - 1, predicted_count(len(pieces)), replace=False)] = True
    luck = random.random(len(pieces))
    others = random.integers(FIRST_PIECE, vocabulary_size, len(pieces))
    shown = np.where(luck < _MASKED, MASK, np.where(luck < _MASKED + _REPLACED, others, pieces))
    return np.where(predicted, shown, pieces), predicted


def predicted_count(length: int) -> int:
    return max(1, round(PREDICTED_SHARE * (length - 1)))


def noisy(pieces: Array, random: np.random.Generator) -> Array:
    """The denoising autoencoder's input: locally shuffled, with some pieces dropped or masked."""
    body = pieces[:-1]
    body = body[np.argsort(np.arange(len(body)) + random.uniform(0, _SHUFFLE_DISTANCE, len(body)))]
    body = body[random.random(len(body)) >= _DROPPED]
    return np.append(np.where(random.random(len(body)) < _BLANKED, MASK, body), pieces[-1])
