import pytest

from codegen_ll.representations import NAMES

TEXT = """
struct größe { int a; long b; };
int puts(const char *);
long café(struct größe *p, int n) { return n ? café(p, n - 1) : p->b + puts(__func__); }
int a$b(void) { return puts("four"); }
int labelled(void) __asm__("100% \\\\real");
int labelled(void) { return 1; }
"""


@pytest.mark.parametrize("representation", NAMES)
def test_names_that_llvm_quotes_come_back(cli, representation, tmp_path):
    (tmp_path / "a.c").write_text(TEXT)
    _, summary, messages = cli("roundtrip", tmp_path / "a.c", "--representation", representation)
    assert "3 functions in 1 of 1 files: 3 exact" in summary, messages
