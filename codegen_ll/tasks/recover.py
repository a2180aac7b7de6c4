"""Scores the C++ that a model writes from IR."""

import logging
from typing import Any

import torch
from codebleu import calc_codebleu
from sacrebleu.metrics.bleu import BLEU

from codegen_ll.eecs.placeholders import spelled_out
from codegen_ll.system.errors import InputError
from codegen_ll.tasks.held_out import HeldOut
from codegen_ll.text.network import C
from codegen_ll.text.search import TextBeam


def _text(words: Any) -> str:
    return b" ".join(words).decode(errors="backslashreplace")


@torch.no_grad()
def score(test: HeldOut, beam: int) -> dict[str, Any]:
    network, vocabulary = test.model.network, test.model.vocabulary.source
    if not (network.recovery and vocabulary):
        raise InputError("the model was not trained to recover source code")
    written, wanted = [], []
    for examples, batch in test.batches():
        sources = network.read(network(batch.packed)[0], batch.rows)
        found = TextBeam(network.recovery, sources, C, beam, vocabulary.longest).run()
        for example, results in zip(examples, found, strict=True):
            words = vocabulary.join([piece for _, piece in results[0].steps])
            written.append(_text(spelled_out(example.forms[0], words)))
            wanted.append(_text(spelled_out(example.forms[0], example.source_words)))
    logging.disable(logging.WARNING)  # CodeBLEU warns of each program without data flow
    code_bleu = calc_codebleu(wanted, written, "cpp")["codebleu"]
    logging.disable(logging.NOTSET)
    return {
        "programs": len(wanted),
        "bleu": round(BLEU(tokenize="none", force=True).corpus_score(written, [wanted]).score, 2),
        "exact": round(100 * sum(map(str.__eq__, written, wanted)) / len(wanted), 2),
        "codebleu": round(100 * code_bleu, 2),
        "outputs": written,
    }
