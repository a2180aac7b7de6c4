import html
import os
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest

SOURCES = {
    "p/right": "int right(int a) { return a + 1; }",
    "p/other": "int other(int a) { return a; }",
    "<i>q/wrong": 'int wrong(int a) { return a+sizeof "</pre><script>document.title=6</script>"; }',
}
IDENTITY = "define i32 @{}(i32 %a) {{\n ret i32 %a\n}}"


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium")

    def dump(**filters):
        options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
        options += [
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
        ]
        options += [f"--user-data-dir={tmp_path}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
        address = f"{(tmp_path / 'page.html').as_uri()}#{urlencode(filters)}"
        return subprocess.run(
            [chromium, *options, "--dump-dom", address],
            check=True,
            capture_output=True,
            text=True,
            timeout=120,
        ).stdout

    return dump


@pytest.fixture
def evaluate(cli, tmp_path):
    for name, text in SOURCES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.c").write_text(text)
    cli("translate", tmp_path / "p/right.c", "--fallback", "clang", "-o", tmp_path / "right.ll")
    for name in ("wrong", "other"):
        (tmp_path / f"{name}.ll").write_text(IDENTITY.format(name))

    def run(*outputs):
        assert cli("evaluate", tmp_path, "--candidates", tmp_path, *outputs)[0] == 0

    return run


def shown(document):
    rows = re.findall(r"<details([^>]*)><summary><b>(\w+)", document)
    return [name for attributes, name in rows if "hidden" not in attributes]


def text_of(document):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", document)).split())


def test_the_page_shows_marks_and_filters(browse, evaluate, tmp_path):
    evaluate("--html", tmp_path / "page.html")
    document = browse()
    assert shown(document) == ["other", "wrong", "right"]
    assert "<title>Evaluation of " in document
    assert "&lt;script&gt;document.title=6" in document
    assert re.search(r"<mark> +%\d+ = add i64", document)
    text = text_of(document)
    assert "all 3 33.33 6.2 to 79.2 100.00 43.9 to 100.0" in text
    assert "all, mean of 2 projects 3 25.0" in text
    assert re.search(r"from the worst .* <i>q 1 0.00 .* p 2 50.00", text)
    assert "1 to 128 IR tokens" in text
    assert re.search(r'<pre class="why">[^<]*input', document)
    assert shown(browse(text="RIGHT.c")) == ["right"]
    assert shown(browse(result="ret for store", behaviour="behaves")) == ["other"]


def test_the_comparison_shows_the_functions_that_differ(browse, cli, evaluate, tmp_path):
    evaluate("--records", tmp_path / "a.jsonl")
    (tmp_path / "right.ll").write_text(IDENTITY.format("right"))
    (tmp_path / "other.ll").write_text("define i32 @other(<b>) {}")
    evaluate("--records", tmp_path / "b.jsonl")
    cli("compare", tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--html", tmp_path / "page.html")
    document = browse(compiles="compiles: only A")
    assert shown(document) == ["other"]
    assert "1 shown" in document
    text = text_of(document)
    assert "2 of the 2 functions on which they differ" in text
    assert "exact 3 33.33 0.00 1 0 33.33" in text
    assert "line 1: expected number" in text
    assert "@other(<b>)" in text


def test_an_explanation_marks_the_first_wrong_step(browse, cli, untrained, tmp_path):
    (tmp_path / "a.c").write_text('const char *tag(void) { return "</pre><script>"; }')
    cli(
        "explain",
        tmp_path / "a.c",
        "--model",
        untrained,
        "--beam",
        1,
        "--html",
        tmp_path / "page.html",
    )
    document = browse()
    assert shown(document) == ["tag"]
    assert re.search(r"<mark> +0 ", document)
    assert '3:"</pre><script>" <array i8>' in text_of(document)
