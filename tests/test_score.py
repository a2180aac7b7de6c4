import os
import signal
import socket
import subprocess
import sys
import threading

import pytest
from conftest import PROGRAMS

from codegen_ll import native
from codegen_ll.evaluation import Score, sandbox, score, score_batch
from codegen_ll.system.errors import CompileError, InputError

GREET = """
struct inner { short low, high; };
struct person { const char *name; struct inner range; struct person *next; };
int printf(const char *, ...);
int greet(struct person *who) {
  for (; who; who = who->next) printf("hi ``` {%s\\n", who->name, who->range.high);
  return 0;
}
"""
NEGATE = "int negate(int x) { return -x; }"
NEGATED = "define i32 @negate(i32 %x) {\n  %r = sub nsw i32 0, %x\n  ret i32 %r\n}"
NOTHING = "void nothing(void) {}"


def clang(c, *flags):
    command = [native.CLANG_PATH, *flags, "-w", "-S", "-emit-llvm", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=c, capture_output=True, text=True, check=True).stdout


def lone(module):
    return module[module.index("\ndefine ") + 1 : module.rindex("\n}\n") + 2]


def doing(*lines, before=""):
    return before + "\ndefine void @nothing() {\n" + "\n".join(lines) + "\nret void\n}"


def assembling(text):
    quoted = "".join(f"\\{byte:02X}" for byte in text.encode())
    return doing(f'call void asm sideeffect "{quoted}", ""()')


FORMS = {
    "bare": "{ir}",
    "fence": "```llvm\n{ir}\n```",
    "tildes": "~~~\n{ir}\n~~~",
    "unclosed fence": "Sure:\n```llvm\n{ir}",
    "fence on its lines": "```llvm {ir}```",
    "tags": "<answer>{ir}</answer>",
    "prose": "We define the function @greet(who), and declare printf.\n{ir}\nThat's \"all}}.",
    "after the C": "```c\n"
    + GREET.replace("{", "{{").replace("}", "}}")
    + "```\nIR:\n```\n{ir}\n```",
    "after a draft": "<think>\ndefine i32 @greet(ptr %p) {{\n ret i32 1\n}}\nNo.</think>\n{ir}",
    "explained": "```\n{ir}\n```\n- `define i32 @greet(ptr %0)` begins it:\n"
    "```\n@unused = global ...\ndefine i32 @greet(ptr %0) {{\n  ...\n}}\n```",
    "rambling": "{ir}\n\ndefine void @another(i32 %a) {{\n  %b = add i3",
}


@pytest.fixture(scope="module")
def greeting():
    return clang(GREET)


@pytest.mark.parametrize("form", FORMS)
def test_clangs_answer_is_exact_in_any_form(greeting, form):
    for ir in (greeting, lone(greeting)):
        answer = FORMS[form].format(ir=ir.strip())
        for saved in (answer, "\ufeff" + answer.replace("\n", "\r\n")):
            assert score(GREET, saved) == Score(True, True, True, 22, "")


@pytest.mark.parametrize(("flag", "level"), [("-g", 0), ("-O1", 1)])
def test_metadata_that_a_lone_function_lacks_is_dropped(flag, level):
    assert score(GREET, lone(clang(GREET, flag)), level).exact


def test_a_mention_in_prose_does_not_hide_the_ir_after_it():
    c = 'int puts(const char *); void nothing(void) { puts("ab"); }'
    before = 'I define @nothing() so:\n@.str = private constant [3 x i8] c"ax\\00"'
    answer = doing("call i32 @puts(ptr @.str)", before=before).replace("() {", "(\n)\n{")
    assert not score(c, answer).exact
    assert score(c, answer.replace('"ax', '"ab')).exact


def test_declarations_may_stand_in_another_fence():
    c = 'int puts(const char *); void nothing(void) { puts("ab"); }'
    data = '```\n@text = constant [3 x i8] c"ab\\00"\n```\nThen:\n```'
    assert score(c, doing("call i32 @puts(ptr @text)", before=data)).exact


def test_typed_pointers_are_read_with_their_casts():
    c = """struct node { struct other *other; int value; }; int puts(const char *);
    void *grab(void);
    int first(void) { puts("go"); return ((struct node *)grab())->value; }"""
    answer = """target datalayout = "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
    define i32 @first() {
      %1 = call i32 @puts(i8* getelementptr inbounds ([3 x i8], [3 x i8]* @.str, i64 0, i64 0))
      %2 = call i8* @grab()
      %3 = bitcast i8* %2 to %struct.node*
      %unused = bitcast i8* %2 to %struct.other*
      %4 = getelementptr inbounds %struct.node, %struct.node* %3, i32 0, i32 1
      %5 = load i32, i32* %4, align 8
      ret i32 %5
    }"""
    assert score(c, answer).exact
    assert not score(c, answer.replace("i32 0, i32 1", "i32 0, i32 0")).exact


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_clangs_whole_programs_are_exact(path):
    result = score(path.read_text(), clang(path.read_text()), executes=False)
    assert (result.problem, result.exact, result.behaves) == ("", True, None)


@pytest.mark.parametrize("linkage", ["private unnamed_addr constant", "constant", "global"])
def test_a_wrong_string_is_not_taken_for_the_modules(linkage):
    c = 'int puts(const char *); void nothing(void) { puts("ab"); }'
    own = f'@.str = {linkage} [3 x i8] c"ax\\00"'
    result = score(c, doing("call i32 @puts(ptr @.str)", before=own))
    assert not result.exact
    assert linkage == "global" or "has contents that none" in result.problem


def test_a_struct_of_another_layout_is_named_as_the_mistake():
    c = "struct s { int a; }; void nothing(void) { struct s one; }"
    assert score(c, doing("alloca %struct.s, align 4")).exact
    wrong = score(c, doing("alloca %struct.s, align 4", before="%struct.s = type { float }"))
    assert "fields differ from Clang's" in wrong.problem


def test_what_fails_says_why():
    def problem(answer):
        result = score(NEGATE, answer)
        assert (result.exact, result.behaves) == (False, False)
        return result.problem

    assert problem("Sure.\n```\n" + NEGATED.replace("0, %x", "0, %y")).endswith(
        "line 4: use of undefined value '%y'\n  %r = sub nsw i32 0, %y"
    )
    assert "line 2: " in problem(NEGATED[:40])
    assert "no definition" in problem("I cannot do that.")
    assert "does not define @negate" in problem(NEGATED.replace("@negate", "@minus"))
    assert "it is i64 (i64), and Clang's is i32 (i32)" in problem(NEGATED.replace("i32", "i64"))
    assert "Only PHI nodes may reference" in problem(NEGATED.replace("0, %x", "0, %r"))
    wrong = problem(NEGATED.replace("sub", "add"))
    assert "input" in wrong.splitlines()[0]
    assert " = add nsw i32 0, %0" in wrong


def test_another_body_that_behaves_is_told_from_an_exact_one():
    at_o0, at_o1 = score(NEGATE, NEGATED), score(NEGATE, NEGATED, level=1)
    assert (at_o0.exact, at_o0.compiles, at_o0.behaves, at_o0.instructions) == (
        False,
        True,
        True,
        2,
    )
    assert at_o1 == Score(True, True, True, 2, "")


def test_every_function_that_is_answered_counts():
    c = NEGATE + NOTHING
    assert score(c, doing()).exact
    assert not score(c, doing(before=NEGATED)).exact
    assert score(c, doing(before=NEGATED), name="nothing").exact
    assert not score(c, NEGATED, 1).exact
    assert score(c, NEGATED.replace("nsw ", ""), 1, name="negate", flags="-fwrapv").exact


def test_an_answer_leaves_nothing_behind_for_the_next():
    c = "struct s { int a; }; void nothing(void) {}"
    own = "%own = type { i8 }\n@count = internal global ptr @count\ndeclare void @helper()"
    uses = ["alloca %own", "load ptr, ptr @count", "call void @helper()"]
    assert score(c, doing(*uses, before=own)).compiles
    assert [score(c, doing(use)).compiles for use in uses] == [False] * 3


def test_a_header_is_read_afresh(tmp_path):
    c = f'#include "{tmp_path}/sign.h"\nint negate(int x) {{ return SIGN x; }}'
    for sign in "-~":
        (tmp_path / "sign.h").write_text(f"#define SIGN {sign}")
        assert score(c, NEGATED).behaves == (sign == "-")


def test_bad_c_is_the_callers_error():
    with pytest.raises(CompileError, match=r"function\.c:1"):
        score("int broken( {", NEGATED)
    with pytest.raises(InputError, match="no function minus"):
        score(NEGATE, NEGATED, name="minus")
    with pytest.raises(InputError, match="defines no function"):
        score("int x;", NEGATED)


FATAL = doing('call void @llvm.write_register.i64(metadata !{!"nonsense"}, i64 0)')
DEEP = doing("alloca " + "[1 x " * 300_000 + "i8" + "]" * 300_000)
ENDLESS = assembling(".rept 100000\n.rept 100000\n.p2align 0\n.endr\n.endr")
GREEDY = doing("store <1000000000 x i128> splat (i128 1), ptr null")


def test_a_batch_survives_answers_that_kill_llvm():
    answers = [doing(), FATAL, DEEP, ENDLESS, doing()]
    first, fatal, deep, endless, last = score_batch([NOTHING] * 5, answers, seconds=1, jobs=2)
    assert first == last == Score(True, True, True, 1, "")
    assert fatal.problem.startswith("LLVM ERROR: Invalid register name")
    assert "LLVM crashed" in deep.problem
    assert "out of time" in endless.problem
    assert not any(one.compiles for one in (fatal, deep, endless))


def test_memory_is_limited():
    assert "out of memory" in score(NOTHING, GREEDY).problem


def test_no_answer_reads_a_file(tmp_path):
    """Clang does read these files from the same answers, so the answers are real threats."""
    (tmp_path / "code").write_text("nop\n")
    (tmp_path / "secret").write_text("swordfish\n")
    os.mkfifo(tmp_path / "pipe")

    def complaints_of_clang(answer):
        command = [native.CLANG_PATH, "-w", "-c", "-xir", "-", "-o", tmp_path / "a.o"]
        return subprocess.run(command, input=answer, capture_output=True, text=True).stderr

    assert complaints_of_clang(assembling(f'.incbin "{tmp_path}/code"')) == ""
    assert "swordfish" in complaints_of_clang(assembling(f'.include "{tmp_path}/secret"'))
    assert score(NOTHING, assembling("nop")).compiles
    for directive in (".incbin", ".include"):
        results = {
            score(NOTHING, assembling(f'{directive} "{tmp_path}/{name}"')).problem.replace(name, "")
            for name in ("secret", "missing", "pipe")
        }
        assert len(results) == 1
        assert "Could not find" in results.pop()
        assert not score(NOTHING, assembling(f'{directive} "{tmp_path}/code"')).compiles
        # Assembly outside a function is no part of it. Reading the pipe would never end.
        outside = f'module asm "{directive} \\22{tmp_path}/pipe\\22"'
        assert score(NOTHING, doing("alloca i8", before=outside)).compiles


def test_no_answer_writes_connects_or_signals(tmp_path, capfd):
    """The answer is shown to do all of these when it is built and run."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        c = f"""#include <arpa/inet.h>
        #include <fcntl.h>
        #include <signal.h>
        #include <unistd.h>
        int main(void) {{
          creat("{tmp_path}/made", 0600);
          struct sockaddr_in to = {{AF_INET, {socket.htons(listener.getsockname()[1])}, {{0x100007f}}}};
          connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to);
          long call = 62;  /* kill */
          __asm__ volatile(".print \\"noise\\"; syscall" : "+a"(call) : "D"({os.getpid()}), "S"(SIGUSR1) : "rcx", "r11");
          return write(1, "noise", 5) < 0;
        }}"""  # noqa: E501
        (tmp_path / "a.c").write_text(c)
        answer, signals = clang(c), []

        def effects():
            listener.setblocking(False)
            try:
                connected = not listener.accept()[0].close()
            except BlockingIOError:
                connected = False
            printed = "noise" in "".join(capfd.readouterr())
            return [(tmp_path / "made").exists(), connected, bool(signals), printed]

        previous = signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
        try:
            sandbox.stop_idle_processes()  # A new one would inherit the captured streams.
            assert score("int main(void) { return 0; }", answer).compiles
            assert score(c, answer).exact  # The interpreter gets further with the same calls.
            assert effects() == [False] * 4
            subprocess.run([native.CLANG_PATH, tmp_path / "a.c", "-o", tmp_path / "a"], check=True)
            subprocess.run([tmp_path / "a"], check=True)
            assert effects() == [True] * 4
        finally:
            signal.signal(signal.SIGUSR1, previous)


def test_a_script_needs_no_guard_and_a_crash_leaves_no_core(tmp_path):
    script = f"""import resource, sys
resource.setrlimit(resource.RLIMIT_CORE, [resource.getrlimit(resource.RLIMIT_CORE)[1]] * 2)
from codegen_ll.evaluation import score
print(score({NOTHING!r}, {FATAL!r}).compiles, score({NOTHING!r}, {doing()!r}).exact)
print({{"torch", "onnxruntime", "sacrebleu"}} & set(sys.modules))"""
    (tmp_path / "reward.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "-Werror", "reward.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("False True\nset()\n", "")
    assert [path.name for path in tmp_path.iterdir()] == ["reward.py"]


def test_an_interrupt_does_not_mix_up_replies():
    assert score(NOTHING, doing()).exact
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        main = threading.main_thread().ident
        threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGUSR1]).start()
        with pytest.raises(KeyboardInterrupt):
            score(NOTHING, ENDLESS)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert score(NOTHING, doing()).exact


def test_an_unknown_level_is_an_error_and_not_a_wrong_answer():
    with pytest.raises(InputError, match="the level is 0, 'ssa' or 1, not 2"):
        score("void f(void) {}", "define void @f() {\n ret void\n}", level=2)
