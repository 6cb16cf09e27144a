"""A live function's import path changes exactly when what it does may have changed."""

import importlib
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from augworth.api.code.paths import import_path
from augworth.errors import AugworthError
from augworth.store import code

pytestmark = pytest.mark.usefixtures("here")

CELL = """
import dataclasses, enum, functools
import numpy as np
import torch
from random import gauss
from numpy.random import rand

GAIN, NAMES, TABLE, MASK = 2, {"a", "b", "c"}, np.arange(3), torch.ones(2)
UNUSED = 0

class Side(enum.Enum):
    LEFT = 11

@dataclasses.dataclass
class Shift:
    by: int = 12
    def __call__(self, x):
        return x + self.by * self.twice
    @property
    def twice(self):
        return 13

@functools.cache
def helper(n):
    return 14 if n < 1 else helper(n - 1)

def make(offset):
    def augment(x, scale=15, *, bias=16):
        inner = [helper(n) * GAIN for n in TABLE.tolist()]
        noise = 0 * gauss(0, 1) * rand()
        known = "a" in NAMES and "b" in {"b", "d", "e"}
        return shift(x) * scale + bias + offset + sum(inner) + Side.LEFT.value + float(MASK.sum()) + noise + known
    return augment

shift = Shift()
target = functools.partial(make(17), scale=18)
"""
EDITS = [(str(number), str(number + 100)) for number in range(11, 19)]
EDITS += [("= 2,", "= 3,"), ('"c"', '"z"'), ("arange(3)", "arange(4)"), ("ones(2)", "zeros(2)")]
EDITS += [("+ bias", "- bias"), ("Shift()", "Shift(1)"), ("= 2,", "= 2.0,"), ('"e"', '"f"')]


def run_cell(text, file="<cell>"):
    names = {"__name__": "__main__"}
    exec(compile(text, file, "exec"), names)
    return names


def path_of(text, file="<cell>"):
    return import_path(run_cell(text, file)["target"])


def test_every_edit_gives_another_path_that_loads_as_edited():
    texts = [CELL, *(CELL.replace(*edit) for edit in EDITS)]
    paths = list(map(path_of, texts))
    assert len(set(paths)) == len(texts)
    for text, path in zip(texts, paths, strict=True):
        assert code.load(path)(1) == run_cell(text)["target"](1)


def test_moving_documenting_and_calling_it_changes_no_path():
    moved = "\n\n# a comment\n" + CELL.replace("UNUSED = 0", "UNUSED = 1")
    documented = CELL.replace("        inner =", '        """Shifts."""\n        inner =')
    used = CELL + "target(1); repr(shift); import copy; copy.copy(shift)"
    assert {path_of(text, "<other>") for text in (moved, documented, used)} == {path_of(CELL)}


def test_a_new_process_finds_the_same_path(here):
    pipeline = "\nimport albumentations as A; from torchvision.transforms import v2\n"
    pipeline += "target = [target, A.Compose([A.HorizontalFlip(), A.Rotate(9)]), v2.RandAugment()]\n"
    ending = "from augworth.api.code.paths import import_path; print(import_path(target))"
    (here / "script.py").write_text(CELL + pipeline + ending)
    found = subprocess.check_output([sys.executable, "script.py"], env=os.environ | {"PYTHONHASHSEED": "7"})
    tried = "target[1](image=np.zeros((8, 8, 3), 'uint8'))"
    assert found.decode().strip() == path_of(CELL + pipeline + tried)


def test_a_loaded_function_draws_from_the_global_generators():
    loaded = code.load(path_of(CELL + "target = lambda: (gauss(0, 1), rand())"))
    draws = []
    for _ in range(2):
        importlib.import_module("random").seed(1)
        np.random.seed(1)  # noqa: NPY002
        draws.append(loaded())
    assert draws[0] == draws[1]


def test_loading_leaves_the_users_class_alone():
    names = run_cell("GAIN = 2\nclass Scale:\n    def __call__(self, x): return GAIN * x\ntarget = Scale()")
    code.load(import_path(names["target"]))
    names["GAIN"] = 3
    assert names["target"](1) == 3


def test_a_module_of_the_users_counts_as_it_is_in_memory(here, monkeypatch):
    (here / "saved_helpers.py").write_text("GAIN = 2\ndef scale(x): return GAIN * x\n")
    names = run_cell("import saved_helpers\ntarget = lambda x: saved_helpers.scale(x)")
    module = names["saved_helpers"]
    monkeypatch.setitem(sys.modules, "saved_helpers", module)
    first = import_path(names["target"])
    module.GAIN = 5
    second = import_path(names["target"])
    del sys.modules["saved_helpers"]
    (here / "saved_helpers.py").unlink()
    assert (code.load(first)(1), code.load(second)(1)) == (2, 5)


def test_a_module_that_it_imports_when_it_runs_is_in_its_fingerprint(here):
    (here / "saved_late.py").write_text("GAIN = 2\n")
    path = path_of("def target(x):\n    from saved_late import GAIN\n    return GAIN * x")
    before = code.fingerprint(path)
    (here / "saved_late.py").write_text("GAIN = 3\n")
    assert code.fingerprint(path) != before


def test_what_cannot_be_saved_or_found_is_named(here):
    lock = threading.Lock()
    with pytest.raises(AugworthError, match=r"lambda cannot be handed.*lock"):
        import_path(lambda x: (lock, x))
    with pytest.raises(AugworthError, match="Make the Python call again"):
        code.fingerprint("augworth_code.gone_0123")
