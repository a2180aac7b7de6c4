"""Java is lowered to IR that does what the JVM does, and the commands that embed can read it."""

import ctypes
import itertools
import math
import os
import random
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLE

from codegen_ll import native
from codegen_ll.data.graphs import GraphShard
from codegen_ll.data.shards import Dataset
from codegen_ll.embedding.index import Index
from codegen_ll.embedding.java.graphs import graphs_of_class, module_text
from codegen_ll.embedding.java.jdk import Jdk, find_javac
from codegen_ll.embedding.java.lowering import lower, rule_for
from codegen_ll.embedding.java.symbols import signature
from codegen_ll.native import CFile
from codegen_ll.preprocessing.corpus import build_dataset
from codegen_ll.preprocessing.extraction import Recipe
from codegen_ll.preprocessing.graph_extraction import PAIRS, Reading
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Executor, in_order

pytestmark = pytest.mark.skipif(
    not shutil.which("javac") and not os.environ.get("CI"), reason="needs a JDK"
)

FIXTURES = Path(__file__).with_name("java")
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
C_TYPES = {
    "Z": ctypes.c_bool, "B": ctypes.c_int8, "C": ctypes.c_uint16, "S": ctypes.c_int16,
    "I": ctypes.c_int32, "J": ctypes.c_int64, "F": ctypes.c_float, "D": ctypes.c_double,
}  # fmt: skip
WHOLE = [0, 1, -1, 2, 3, 4, 32, 64, 128, 65535, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]
REAL = [0.0, -0.0, 1.0, -1.5, math.nan, math.inf, -math.inf, 2.0**31, -3e9, 2.0**63, -1e30, 1e-42]


@pytest.fixture(scope="module")
def jdk(tmp_path_factory):
    started = Jdk(tmp_path_factory.mktemp("jdk"))
    yield started
    started.close()


def assembled(name, methods):
    """A class file with a public static method for each (name, descriptor, bytecode)."""
    texts = [name, "java/lang/Object", "Code", *(text for one in methods for text in one[:2])]
    pool = b"".join(struct.pack(">BH", 1, len(text)) + text.encode() for text in texts)
    this = len(texts) + 1
    # Version 49 is the last that needs no stack maps.
    data = struct.pack(">IIH", 0xCAFEBABE, 49, this + 2) + pool + struct.pack(">BHBH", 7, 1, 7, 2)
    data += struct.pack(">6H", 0x21, this, this + 1, 0, 0, len(methods))
    for number, (_, _, code) in enumerate(methods):
        data += struct.pack(">5HI", 9, 4 + 2 * number, 5 + 2 * number, 1, 3, 12 + len(code))
        data += struct.pack(">HHI", 8, 8, len(code)) + code + bytes(4)
    return data + bytes(2)


# What javac never writes: three-way comparisons as values, `swap`, `nop`, and a short `goto_w`.
RARE = [
    ("lcmp", "(JJ)I", bytes.fromhex("1e 20 94 ac")),
    ("fcmpl", "(FF)I", bytes.fromhex("22 23 95 ac")),
    ("fcmpg", "(FF)I", bytes.fromhex("22 23 96 ac")),
    ("dcmpl", "(DD)I", bytes.fromhex("26 28 97 ac")),
    ("dcmpg", "(DD)I", bytes.fromhex("26 28 98 ac")),
    ("swap", "(II)I", bytes.fromhex("1a 1b 5f 00 c8 00000005 64 ac")),
    ("dup_x1", "(II)I", bytes.fromhex("1a 1b 5a 64 68 ac")),
    ("dup2_x1", "(IJ)J", bytes.fromhex("1a 1f 5d 58 79 ad")),
]


def operators():
    """A class with a method for each operator, comparison and cast at each type."""
    bodies = []
    for kind in ("int", "long", "float", "double"):
        two, is_whole = f"{kind} a, {kind} b", kind in ("int", "long")
        values = [
            "a + b",
            "a - b",
            "a * b",
            "-a",
            "Math.min(a, b)",
            "Math.max(a, b)",
            "Math.abs(a)",
        ]
        if is_whole:
            values += [f"a {sign} b" for sign in ("&", "|", "^", "<<", ">>", ">>>")]
            values += ["b == 0 ? 0 : a / b", "b == 0 ? 0 : a % b"]
        else:
            values += ["a / b", "a % b"]
        bodies += [(kind, two, f"return {value};") for value in values]
        for sign, negated in itertools.product(("<", "<=", ">", ">=", "==", "!="), ("", "!")):
            bodies.append(("boolean", two, f"return {negated}(a {sign} b);"))
    kinds = ("byte", "char", "short", "int", "long", "float", "double")
    bodies += [(to, f"{of} a", f"return ({to}) a;") for of, to in itertools.permutations(kinds, 2)]
    bodies += [("double", "double a", f"return Math.{f}(a);") for f in ("sqrt", "floor", "ceil")]
    many_locals = "".join(f"long v{n + 1} = v{n} * 3; " for n in range(130))
    bodies.append(("long", "long v0", f"{many_locals} int i = 1; i -= 300; return v130 + i;"))
    methods = (
        f"public static {result} m{number}({parameters}) {{ {body} }}"
        for number, (result, parameters, body) in enumerate(bodies)
    )
    return "public class Operators {\n" + "\n".join(methods) + "\n}\n"


def bits(number):
    if not isinstance(number, float):
        return int(number)
    return struct.unpack("q", struct.pack("d", math.nan if math.isnan(number) else number))[0]


def inputs(parameters, chance):
    """All pairs of edge values, and then random ones."""
    edges = [REAL if one in "FD" else WHOLE for one in parameters]
    rows = [[*first, *map(chance.choice, edges[2:])] for first in itertools.product(*edges[:2])] + [
        [
            chance.uniform(-1, 1) * 10.0 ** chance.randrange(22)
            if one in "FD"
            else chance.getrandbits(64) - 2**63 >> chance.randrange(64)
            for one in parameters
        ]
        for _ in range(40)
    ]
    return [[C_TYPES[t](x).value for t, x in zip(parameters, row, strict=True)] for row in rows]


def results_of(library, calls):
    loaded, results = ctypes.CDLL(library), []
    for name, descriptor, rows in calls:
        parameters, result = signature(descriptor)
        function = loaded[name]
        function.argtypes, function.restype = [C_TYPES[one] for one in parameters], C_TYPES[result]
        results += [bits(function(*row)) for row in rows]
    return results


def test_lowered_methods_return_what_the_jvm_returns(jdk, tmp_path):
    (tmp_path / "Operators.java").write_text(operators())
    (tmp_path / "Rare.class").write_bytes(assembled("Rare", RARE))
    sources = [tmp_path / "Operators.java", FIXTURES / "Numbers.java"]
    javac, flags = find_javac(), [f"-J{flag}" for flag in QUICK_JVM]
    subprocess.run([javac, *flags, "-d", tmp_path, *sources, FIXTURES / "Oracle.java"], check=True)
    classes = [
        one for path in (*sources, tmp_path / "Rare.class") for one in jdk.classes(CFile(path))
    ]
    modules, chance, calls = [lower(one, "") for one in classes], random.Random(0), []
    for owner, module in zip(classes, modules, strict=True):
        methods = [one for one in owner.methods if one.member.name != "<init>"]
        for (name, _), method in zip(module.methods, methods, strict=True):
            if method.flags & 1:
                descriptor = method.member.descriptor
                calls.append((name, descriptor, inputs(signature(descriptor)[0], chance)))
    asked = [(name.partition("(")[0], row) for name, _, rows in calls for row in rows]
    oracle = subprocess.run(
        [
            javac.with_name("java"),
            *QUICK_JVM,
            "-cp",
            tmp_path,
            "Oracle",
            *(c.name for c in classes),
        ],
        input="".join(" ".join([name, *map(str, map(bits, row))]) + "\n" for name, row in asked),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    expected = [*map(int, oracle.stdout.split())]
    assert len(calls) > 150 and len(expected) > 20_000

    for level in "02":
        files = [tmp_path / f"{one.name}{level}.ll" for one in classes]
        for file, module in zip(files, modules, strict=True):
            text = module_text(module, level, file, tmp_path)
            file.write_text(text.replace("external global i8", "global i8 0"))
        library = tmp_path / f"O{level}.so"
        build = [native.CLANG_PATH, "--driver-mode=g++", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
        subprocess.run([*build, *files, FIXTURES / "runtime.cpp", "-o", library], check=True)
        # A wrong division traps, which must not end the test run.
        (found,) = in_order(lambda path: results_of(path, calls), [library], 1, 60)
        assert isinstance(found, list), found
        rows = zip(asked, expected, found, strict=True)
        assert [row for row in rows if row[1] != row[2]][:5] == []


def test_every_opcode_is_lowered_or_refused_by_name(jdk, tmp_path):
    operands = {0xAA: bytes(19), 0xAB: bytes(11), 0xBC: b"\x0a", 0xC4: bytes.fromhex("15 0100")}
    methods = [
        (f"m{code}", "()V", bytes([code]) + operands.get(code, bytes([0, 1, 0, 0])))
        for code in range(202)
    ]
    (everything,) = jdk.classes(CFile(Path("All.class"), text=assembled("All", methods)))
    refused = []
    for code, method in enumerate(everything.methods):
        try:
            rule_for(method.code[0].opcode)
        except NotImplementedError as name:
            refused.append((code, str(name)))
    assert len(everything.methods) == 202
    assert refused == [(168, "jsr"), (169, "ret"), (201, "jsr")]

    for code, message in [
        ("a8 0003 b1", r"A\.f\(\) has the unsupported opcode jsr"),
        ("ca b1", "unsupported opcode breakpoint"),
        ("60 b1", "the bytecode of A is damaged"),
        ("03 0b 60 b1", "the bytecode is not valid"),
    ]:
        file = CFile(Path("A.class"), text=assembled("A", [("f", "()V", bytes.fromhex(code))]))
        with pytest.raises(CompileError, match=message):
            graphs_of_class(*jdk.classes(file), file.path, "2", False, tmp_path)


OBJECTS = r"""
import java.util.*;
public class Objects<T> implements Comparable<Objects<T>> {
  enum Colour { RED, GREEN }
  static long made = 1L << 40;
  final List<T> items = new ArrayList<>();
  byte größe;
  <U extends T> Objects(U first) { items.add(first); made++; }
  public int compareTo(Objects<T> other) { return größe++ - other.hidden(); }
  private int hidden() { return items instanceof RandomAccess ? 1 : 0; }
  String describe(Colour colour, Object any) throws Exception {
    Runnable later = () -> System.out.println("ends in spaces  ");
    synchronized (this) { later.run(); }
    switch (colour) { case RED: throw new Exception("\0\"\uD83D\uDE00"); }
    return "size " + größe + (String) any + int[].class + compareTo(this);
  }
}
"""


def test_all_else_is_a_call(jdk, tmp_path):
    classes = jdk.classes(CFile(tmp_path / "Objects.java", text=OBJECTS.encode()))
    modules = {one.name: lower(one, "") for one in classes}
    assert modules["Objects"].methods == [
        ("Objects.<init>(Object)", 8),
        ("Objects.compareTo(Objects)", 9),
        ("Objects.hidden()", 10),
        ("Objects.describe(Objects$Colour, Object)", 12),
        ("Objects.lambda$describe$0()", 12),
        ("Objects.<clinit>()", 5),
    ]
    texts = {name: module_text(one, "2", tmp_path, tmp_path) for name, one in modules.items()}
    for part in [
        'c"ends in spaces  \\00"',
        'c"\\00\\22\\F0\\9F\\98\\80\\00"',
        '@"virtual Objects.compareTo(Objects)"',
        '@"put Objects.made"',
        '@"handle Objects.lambda$describe$0()"',
        "@java.monitorexit",
    ]:
        assert part in texts["Objects"]
    assert 'virtual Objects.hidden()"' not in texts["Objects"]


IN_BOTH = {
    "sum": ("int", "int[] a, int n", "int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s;"),
    "gcd": ("int", "int a, int b", "while (b != 0) { int t = a % b; a = b; b = t; } return a;"),
    "fib": ("int", "int n", "if (n < 2) return n; return fib(n - 1) + fib(n - 2);"),
    "swap": ("void", "int[] a, int i, int j", "int t = a[i]; a[i] = a[j]; a[j] = t;"),
    "dot": (
        "double",
        "double[] a, double[] b, int n",
        "double s = 0; for (int i = 0; i < n; i++) s += a[i] * b[i]; return s;",
    ),
    "search": (
        "int",
        "int[] a, int n, int x",
        "int low = 0, high = n - 1; while (low <= high) { int mid = (low + high) / 2;"
        "if (a[mid] == x) return mid; if (a[mid] < x) low = mid + 1; else high = mid - 1; }"
        "return -1;",
    ),
    "bits": ("int", "long x", "int n = 0; while (x != 0) { x &= x - 1; n++; } return n;"),
    "prime": (
        "int",
        "int n",
        "for (int d = 2; d * d <= n; d++) if (n % d == 0) return 0; return 1;",
    ),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def test_a_folder_is_embedded_and_a_bad_file_costs_only_itself(cli, tmp_path, monkeypatch):
    functions = [
        f"{kind} {name}({of}) {{ {body} }}\n" for name, (kind, of, body) in IN_BOTH.items()
    ]
    source, rare = tmp_path / "sö urce", assembled("Rare", RARE[:1])
    write(
        source,
        {
            "both.c": "".join(functions).replace("[]", "*"),
            "Both.java": "class Both {\n" + "".join(f"static {one}" for one in functions) + "}",
            "one.java": "public class Main { int one() { return 1; } }",
            "two.java": b"\xef\xbb\xbf// caf\xe9\r\nclass Main {\r\nint two() { return 2; } }",
            "src/module-info.java": "module m {}",
            "src/a/User.java": "/**/ package a; class User { int use() { return a.b.Used.n; } }",
            "src/a/b/Used.java": "package a.b; public class Used { public static int n = 1; }",
            "Linked.java": "class Linked { int link() { return Rare.lcmp(1, 2); } }",
            "Wrong.java": "class Wrong {\n int f() { return missing; } }",
            "Needy.java": "class Needy { Unclosed field; }",
            "Unclosed.java": "class Unclosed {",
            "Rare.class": rare,
            "Cut.class": rare[:-9],
            "Text.class": "not a class",
            "cut.jar": b"PK\x03\x04 and no more",
        },
    )
    with zipfile.ZipFile(source / "library.jar", "w") as jar:
        jar.writestr("Rare.class", rare)
        jar.writestr("Ignored.java", "not Java")
        # javac and the JVM would fail on these, if they looked for processors or plug-ins.
        jar.writestr("META-INF/services/javax.annotation.processing.Processor", "Absent")
        jar.writestr("META-INF/services/com.sun.source.util.Plugin", "Absent")
    monkeypatch.setenv("CLASSPATH", f"{source}/*")
    (source / "cut.jar").rename(tmp_path / "cut.jar")
    before = sorted(source.rglob("*"))
    status, _, errors = cli(
        "embed", source, tmp_path / "cut.jar", "-o", tmp_path / "a.npz", "--jobs", 1
    )
    assert status == 2
    assert sorted(source.rglob("*")) == before
    for message in [
        "Wrong.java:2: error: cannot find symbol",
        "Needy.java: error: it needs a file that javac refuses",
        "Cut.class: error: the class file is damaged",
        "Text.class: error: this is not a class file",
        "cut.jar: error: the jar is damaged",
        "from 10 of 16 files",
    ]:
        assert message in errors
    index = Index.load(tmp_path / "a.npz")
    assert index.describe(index.find("two")).endswith("two.java:3: Main.two()")
    assert {"Main.one()", "a.User.use()", "a.b.Used.<clinit>()", "Linked.link()"} <= set(
        index.names
    )
    assert index.names.count("Rare.lcmp(long, long)") == 2

    in_c, in_java = (
        index.vectors[[index.find(prefix + name) for name in IN_BOTH]]
        for prefix in ("both.c:", "Both.")
    )
    assert (in_java @ in_c.T).argmax(1).tolist() == [*range(len(IN_BOTH))]
    assert "both.c:6: search" in cli("similar", tmp_path / "a.npz", "--to", "Both.search")[1]


def test_pairs_for_recovery_are_made_from_java(tmp_path):
    java = (
        "class GFG { static int f(int x) { return x * x; } public static void main(String[] a) {} }"
    )
    write(tmp_path / "pairs", {"a.java": java, "a.cpp": "int f(int x) { return x * x; }"})
    recipe = Recipe("graphs", 0, 120, reading=Reading(PAIRS, ["0"]))
    build_dataset([tmp_path / "pairs"], tmp_path / "data", recipe, Executor(1), held_out=())
    data = Dataset.open(tmp_path / "data")
    (shard,) = [
        one for name in ("train", "valid", "test") for one in data.shards_of(GraphShard, name)
    ]
    example = shard.example(0)
    assert example.forms[0].instructions[0] == b"define void,ptr"
    assert any(line.startswith(b"mul i32") for line in example.forms[0].instructions)
    assert example.source_words[:2] == [b"int", b"f"]


def test_a_missing_jdk_is_named(cli, tmp_path, monkeypatch):
    write(tmp_path / "pairs", {"A.java": "class A {}", "A.cpp": "int a;"})
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    status, _, errors = cli("embed", tmp_path / "pairs/A.java", EXAMPLE, "-o", tmp_path / "a.npz")
    assert status == 2
    assert "A.java: error: Java needs a JDK" in errors
    assert "swap" in np.load(tmp_path / "a.npz")["names"]
    status, _, errors = cli("recover", tmp_path / "pairs", "-o", tmp_path / "run")
    assert status == 2
    assert "Java needs a JDK" in errors
