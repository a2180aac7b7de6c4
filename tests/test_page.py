import os
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest

SOURCES = {
    "right": "int right(int a) { return a + 1; }",
    "wrong": 'int wrong(int a) { return a + sizeof "</pre><script>document.title=6</script>"; }',
}


@pytest.fixture
def browse(cli, tmp_path):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    for name, text in SOURCES.items():
        (tmp_path / f"{name}.c").write_text(text)
    cli("translate", tmp_path / "right.c", "--fallback", "clang", "-o", tmp_path / "right.ll")
    (tmp_path / "wrong.ll").write_text("define i32 @wrong(i32 %a) {\n ret i32 %a\n}")
    assert (
        cli("evaluate", tmp_path, "--candidates", tmp_path, "--html", tmp_path / "page.html")[0]
        == 0
    )

    def dump(**filters):
        options = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ]
        options += ["--disable-background-networking", "--disable-component-update"]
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


def shown(document):
    return re.findall(r"<details data-kind=\"[^\"]*\"><summary><b>(\w+)", document)


def test_the_page_shows_marks_and_filters(browse):
    document = browse()
    assert shown(document) == ["wrong", "right"]
    assert "<title>codegen_ll evaluation</title>" in document
    assert "&lt;script&gt;document.title=6" in document
    assert re.search(r"<mark> +%\d+ = add i64", document)
    assert "ret for store" in document
    assert shown(browse(text="RIGHT.c")) == ["right"]
    assert shown(browse(kind="ret for store")) == ["wrong"]
