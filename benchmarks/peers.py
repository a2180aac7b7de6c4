"""The systems that speed.py and embeddings.py measure ours against."""

import resource
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from codegen_ll import native
from codegen_ll.nn.shape import Shape

Lengths = Sequence[tuple[int, int]]
"""The tokens read and written, for each function."""
_BATCH = 32


def cpu_seconds(work: Callable[[], object]) -> float:
    """Counts every thread, and the child processes that have ended."""

    def so_far() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = so_far()
    work()
    return so_far() - start


def _batches(lengths: Lengths) -> list[tuple[list[int], int]]:
    """Batches of similar length: their sources' lengths, and the number of tokens to write.

    A model with random weights never stops by itself, so it is made to write its batch's mean.
    """
    ordered = sorted(lengths)
    batches = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
    return [
        ([read for read, _ in batch], round(np.mean([written for _, written in batch])))
        for batch in batches
    ]


class CTranslate2:
    """A Transformer of random weights, in int8."""

    def __init__(self, shape: Shape, words: int) -> None:
        import ctranslate2

        layers, width = (shape.encoder_layers, shape.decoder_layers), shape.width
        spec = ctranslate2.specs.TransformerSpec.from_config(layers, width // shape.head_width)
        random = np.random.default_rng(0)

        def fill(part: ctranslate2.specs.LayerSpec, *size: int) -> None:
            part.weight = random.standard_normal(size, np.float32) * 0.02

        def fill_norm(norm: ctranslate2.specs.LayerSpec) -> None:
            norm.gamma, norm.beta = np.ones(width, np.float32), np.zeros(width, np.float32)

        for part in (spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection):
            fill(part, words, width)
        for side in (spec.encoder, spec.decoder):
            fill_norm(side.layer_norm)
            for layer in side.layer:
                attentions = [(layer.self_attention, (3, 1))]
                attentions += [(layer.attention, (1, 2, 1))] if side is spec.decoder else []
                for attention, multiples in attentions:
                    fill_norm(attention.layer_norm)
                    for linear, multiple in zip(attention.linear, multiples, strict=True):
                        fill(linear, multiple * width, width)
                fill_norm(layer.ffn.layer_norm)
                fill(layer.ffn.linear_0, shape.expansion * width, width)
                fill(layer.ffn.linear_1, width, shape.expansion * width)
        vocabulary = ["<unk>", "<s>", "</s>", *map(str, range(words - 3))]
        spec.register_source_vocabulary(vocabulary)
        spec.register_target_vocabulary(vocabulary)
        spec.validate()
        spec.optimize("int8")
        with TemporaryDirectory() as folder:
            spec.save(folder)
            self.translator = ctranslate2.Translator(folder, compute_type="int8", intra_threads=1)

    def seconds(self, lengths: Lengths, beam: int) -> float:
        """CPU time."""
        start = time.process_time()
        for sources, written in _batches(lengths):
            self.translator.translate_batch(
                [["7"] * read for read in sources],
                beam_size=beam,
                max_input_length=0,
                min_decoding_length=written,
                max_decoding_length=written,
            )
        return time.process_time() - start


def generate_seconds(shape: Shape, words: int, lengths: Lengths, device: str) -> float:
    """Greedy `generate` of a BART from transformers."""
    import torch
    from transformers import BartConfig, BartForConditionalGeneration

    sizes = {
        "attention_heads": shape.width // shape.head_width,
        "ffn_dim": shape.expansion * shape.width,
    }
    config = BartConfig(
        vocab_size=words,
        d_model=shape.width,
        encoder_layers=shape.encoder_layers,
        decoder_layers=shape.decoder_layers,
        **{
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in sizes.items()
        },
    )
    model = BartForConditionalGeneration(config).to(device).eval()
    start = time.perf_counter()
    for sources, written in _batches(lengths):
        tokens = torch.full((len(sources), max(sources)), 7, device=device)
        model.generate(tokens, num_beams=1, min_new_tokens=written, max_new_tokens=written).cpu()
    return time.perf_counter() - start


def clang_seconds(files: Sequence[native.CFile], *action: str) -> float:
    """The CPU time of one run of Clang for each file."""
    command = [native.CLANG_PATH, "-w", *action, "-o", "/dev/null"]
    return cpu_seconds(
        lambda: [subprocess.run([*command, *file.flags, file.path], check=True) for file in files]
    )


def ir2vec_vector(path: Path, mode: str = "fa") -> list[float]:
    """Flow-aware, or `sym` for the quicker symbolic one."""
    import ir2vec

    return ir2vec.initEmbedding(str(path), mode, "p").getProgramVector()
