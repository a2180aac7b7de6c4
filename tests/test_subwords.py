import random
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest
from conftest import PROGRAMS

from codegen_ll import native
from codegen_ll.representations import subwords
from codegen_ll.representations.subwords import Codes
from codegen_ll.representations.text import Text
from codegen_ll.text.curriculum import with_names_apart
from codegen_ll.text.network import TextVocabulary

DRIVER = """
#include "fastBPE.hpp"
int main(int, char **argv) {
  std::string command = argv[1];
  if (command == "learnbpe") fastBPE::learnbpe(std::stoi(argv[2]), argv[3], "");
  if (command == "applybpe") fastBPE::applybpe(argv[2], argv[3], argv[4], "");
  if (command == "getvocab") fastBPE::getvocab(argv[2], "");
}
"""


@pytest.fixture(scope="module")
def fast_bpe():
    """The real fastBPE, built once from its source release."""
    folder = Path(sys.prefix, "fastBPE")
    if not (folder / "fast").exists():
        download = [
            "download",
            "-q",
            "--no-deps",
            "--no-build-isolation",
            "-d",
            folder,
            "fastBPE==0.1.0",
        ]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        build = [
            "g++",
            "-pthread",
            f"-I{folder}/fastBPE-0.1.0/fastBPE",
            "-xc++",
            "-",
            "-o",
            folder / "fast",
        ]
        subprocess.run(build, input=DRIVER, text=True, check=True)

    def run(*arguments):
        return subprocess.run(
            [folder / "fast", *arguments], check=True, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture(scope="module")
def lines():
    functions = [one for path in PROGRAMS for one in native.compile_c(native.CFile(path)).functions]
    pairs = map(Text("original").encode, functions)
    return [
        [*map(subwords.escape, side)] for pair in pairs for side in (pair.source_words, pair.words)
    ]


def counted(lines):
    return Counter(word for line in lines for word in line)


@pytest.mark.parametrize("learner", ["ours", "fastBPE"])
def test_codes_are_interchangeable_with_fastbpe(fast_bpe, lines, learner, tmp_path):
    plain, codes_file, applied = (tmp_path / name for name in ("plain", "codes", "applied"))
    plain.write_text("".join(" ".join(line) + "\n" for line in lines))
    learned = (
        Codes.learn(counted(lines), 300).format()
        if learner == "ours"
        else fast_bpe("learnbpe", "300", plain)
    )
    codes_file.write_text(learned)
    codes = Codes.parse(learned)
    assert len(codes.merges) == 300
    fast_bpe("applybpe", applied, plain, codes_file)
    ours = [[piece for word in line for piece in codes.split(word)] for line in lines]
    assert ours == [line.split() for line in applied.read_text().splitlines()]
    assert sorted(codes.vocabulary(counted(lines)).splitlines()) == sorted(
        fast_bpe("getvocab", applied).splitlines()
    )


@pytest.mark.parametrize("sigil", ["@", "%struct."])
def test_a_name_has_the_same_pieces_in_c_and_in_ir(sigil):
    words = {"get_size": 2, f"{sigil}get_size": 2, f"{sigil}give": 50, f"{sigil}go": 50}
    for counts, same in ((words, False), (with_names_apart(words), True)):
        codes = Codes.learn(counts, 30)
        in_c, in_ir = codes.split("get_size"), codes.split(f"{sigil}get_size")
        assert (in_ir[-len(in_c) :] == in_c) == same


def test_the_same_input_gives_the_same_codes(lines):
    assert len({Codes.learn(counted(lines), 400).format() for _ in range(6)}) == 1


@pytest.mark.parametrize("seed", range(10))
def test_any_bytes_survive(lines, seed):
    chance = random.Random(seed)
    awkward = [
        b"@@",
        b"@",
        b"</s>",
        b"</w>",
        b"<mask>",
        b" ",
        b"\t",
        b"`41",
        "é".encode(),
        b"\xff",
        b"i32",
    ]
    words = [b"".join(chance.choices(awkward, k=chance.randint(1, 5))) for _ in range(200)]
    vocabulary = TextVocabulary(
        Codes.learn(counted([*lines, map(subwords.escape, words[:100])]), 200), 512
    )
    assert vocabulary.join([piece for word in words for piece in vocabulary.split(word)]) == words
