"""Loading a user's code, and which edits of it rename results."""

import hashlib
import importlib
import sys

import pytest

from augworth.errors import AugworthError
from augworth.store import code

SOURCE = "from my_helper import STEP\n\n\ndef f(x, by=0):\n    return x + STEP * by, 'a'\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        importlib.invalidate_caches()

    write("my_ops.py", SOURCE)
    write("my_helper.py", "STEP = 1\n")
    yield write
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("name", "text", "same"),
    [
        ("my_ops.py", SOURCE + "# a note, é\n", True),
        ("my_ops.py", "\ufeff" + SOURCE.replace("\n", "\r\n"), True),
        ("my_ops.py", '"""About."""\n' + SOURCE.replace(":\n", ':\n    """Adds."""\n'), True),
        (
            "my_ops.py",
            SOURCE.replace("'a'", '"a"').replace("STEP * by", "(\n STEP*by\n)").replace("    ", "\t"),
            True,
        ),
        ("my_helper.py", "STEP = 1  # one\n", True),
        ("my_helper.py", "STEP = 1.0\n", False),
        *(
            ("my_ops.py", SOURCE.replace("by=0", f"by={other}"), False)
            for other in ("1", "None", "False", "[]", "''")
        ),
        ("my_ops.py", SOURCE.replace("'a'", "'# a'"), False),
        ("my_ops.py", SOURCE.replace("x + STEP", "(x + STEP)"), False),
    ],
    ids=range(13),
)
def test_only_an_edit_of_meaning_changes_the_fingerprint(write, name, text, same):
    before = code.fingerprint("my_ops.f")
    write(name, text)
    assert (code.fingerprint("my_ops.f") == before) == same
    assert code.is_unchanged(["my_ops.f"], before) == same


def test_a_pool_that_holds_the_hash_of_the_bytes_still_knows_its_code(write):
    marks = {"my_helper": hashlib.sha256(b"STEP = 1\n").hexdigest()[:16]}
    assert code.is_unchanged(["my_helper.STEP"], marks)
    write("my_helper.py", "STEP = 2\n")
    assert not code.is_unchanged(["my_helper.STEP"], marks)


@pytest.mark.parametrize("path", ["my_package.ops.f", "my_package.ops:f"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("1 / 0", "ZeroDivision"),
        ("raise SystemExit(2)", "sys.exit"),
    ],
)
def test_a_module_that_fails_on_import_is_shown_with_its_line(write, path, line, message):
    write("my_package/ops.py", f"import os\n{line}\n")
    with pytest.raises(
        AugworthError, match=f"Cannot import {path} at my_package/ops.py, line 2: .*{message}"
    ):
        code.load(path)
