from conftest import compiled

from codegen_ll.representations.difference import difference

BODY = "int f(int *p, int n) { int s = 0, t = 1; %s for (int i = 0; i < n; i++) if (p[i]) s += t; return %s; }"  # noqa: E501


def changed(wanted, given):
    texts = (compiled(text).functions[0].reference() for text in (wanted, given))
    return [line for line in difference(*texts).splitlines()[2:] if line[0] in "+-."]


def test_later_values_and_labels_are_not_shown_as_changed():
    assert changed(BODY % ("t = n;", "s"), BODY % ("t = -n;", "s")) == [
        "-  store i32 %8, ptr %6, align 4",
        "+  %new1 = sub nsw i32 0, %8",
        "+  store i32 %new1, ptr %6, align 4",
    ]


def test_an_extra_slot_among_equal_ones_is_one_line():
    given = BODY.replace("int s", "int unused, s")
    assert changed(BODY % ("", "s"), given % ("", "s")) == ["+  %new1 = alloca i32, align 4"]


def test_a_wrong_operand_shows_behind_a_shift():
    lines = changed(BODY % ("", "s"), BODY % ("n = 3;n = -n;", "t"))
    assert [line.split(" = ")[1] for line in lines[-2:]] == [
        "load i32, ptr %5, align 4",
        "load i32, ptr %6, align 4",
    ]


def test_swapped_operands_are_not_renumbered_away():
    reference = compiled("int f(int a, int b) { return a - b; }").functions[0].reference()
    assert "+  %7 = sub nsw i32 %6, %5" in difference(
        reference, reference.replace("%5, %6", "%6, %5")
    )
    assert difference(reference, reference) == ""


def test_it_says_when_it_is_cut():
    def function(sign):
        return "void f(int x) {" + "".join(f"x {sign}= {n};" for n in range(1, 3001)) + "}"

    assert changed(function("+"), function("*"))[-1] == (
        "... cut here: 2996 of 3000 changes are not shown"
    )
    assert changed(function("+"), "void f(int x) {}")[-1] == "-  ... and 8995 more"
