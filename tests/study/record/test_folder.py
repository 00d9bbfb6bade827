import re
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from search_spaces import hyperparameters
from study.config import plan, spec
from study.config.plan import Pair
from study.record import folder
from trainables.errors import InputError

BASE = "models: [hats, deepsets]\ntasks: [{task: union_sum, m: 5, examples: 20}]\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return spec.read(str(tmp_path / "s.yaml"))

    return read


def claim(root, wanted):
    with folder.claim(root, plan.make(wanted)) as claimed:
        return claimed


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (BASE + "epochs: 5", "epochs was 100 and is now 5"),
        (BASE.replace("m: 5", "m: 6"), "tasks.union_sum.m was 5 and is now 6"),
        (BASE.replace("deepsets", "{model: mi_cnn, name: deepsets}"), 'was "deepsets" and is now "mi_cnn"'),
        (BASE + "space: {hidden_size: [8]}", "models.hats.space.hidden_size was {"),
        (BASE + "space: {depth: 2}", "depth was [1] and is now [2]. Undo that, give the changed model a new name"),
    ],
)
def test_a_changed_study_is_refused_naming_the_change(read, tmp_path, text, change):
    claim(tmp_path / "out", read(BASE))
    with pytest.raises(InputError, match=re.escape(change)):
        claim(tmp_path / "out", read(text))


@pytest.mark.parametrize(
    ("file", "old", "new", "refused"),
    [
        ("edited.py", "= 1", "= 2", True),
        ("edited_parts.py", "3", "4", True),
        ("edited.py", "A model.", "A better model.", False),
        ("edited.py", "= 1", "=   1  # a remark", False),
        ("edited.py", "class Net", "import math\nclass Other(nn.Module): ...\nclass Net", False),
        ("edited.py", "return 7", "return 8", True),
        ("unrelated.py", "5", "6", False),
    ],
)
def test_a_study_is_refused_once_the_code_of_its_own_model_was_edited(tmp_path, file, old, new, refused):
    model = 'from torch import nn\nimport edited_parts\nclass Net(nn.Module):\n    "A model."\n    scale = 1\n'
    model = "def helper(): return 7\n" + model + "    width = helper()\n"
    files = {"edited.py": model + "    def __init__(self, shape, hidden_size): ...", "edited_parts.py": "SIZE = 3"}
    for name, text in (files | {"unrelated.py": "SIZE = 5", "s.yaml": BASE.replace("hats", "'edited:Net'")}).items():
        (tmp_path / name).write_text(text)
    try:
        claim(tmp_path / "out", spec.read(str(tmp_path / "s.yaml")))
        (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
        with pytest.raises(InputError, match="the code of edited:Net was edited") if refused else nullcontext():
            claim(tmp_path / "out", spec.read(str(tmp_path / "s.yaml")))
    finally:
        del sys.modules["edited"], sys.modules["edited_parts"]


def test_a_data_file_may_move_but_not_change(read, tmp_path):
    text, rows = "models: [hats]\ntasks: [{task: table, path: a.csv, example: e, target: y}]", "e,x,y\n"
    rows += "".join(f"{i},{i}.5,{i % 2}\n" for i in range(20))
    for name, content in {"a.csv": rows, "moved.csv": rows, "changed.csv": rows.replace("7.5", "7.6")}.items():
        (tmp_path / name).write_text(content)
    assert (
        claim(tmp_path / "out", read(text)).spaces
        == claim(tmp_path / "out", read(text.replace("a.c", "moved.c"))).spaces
    )
    with pytest.raises(InputError, match=r"tasks\.table\.data was"):
        claim(tmp_path / "out", read(text.replace("a.csv", "changed.csv")))


def test_a_folder_keeps_its_spaces_when_the_defaults_change(read, tmp_path, monkeypatch):
    before = claim(tmp_path / "out", read(BASE)).spaces[Pair("union_sum", "hats")]
    hidden_size, *others = hyperparameters.HYPERPARAMETERS
    monkeypatch.setattr(hyperparameters, "HYPERPARAMETERS", (replace(hidden_size, default=[3]), *others))
    assert plan.make(read(BASE)).spaces[Pair("union_sum", "hats")] != before
    assert claim(tmp_path / "out", read(BASE + "trials: 50")).spaces[Pair("union_sum", "hats")] == before


def test_a_folder_of_other_files_a_newer_format_or_another_launch_is_refused(read, tmp_path):
    wanted, out = read(BASE), tmp_path / "out"
    with pytest.raises(InputError, match="holds other files"):
        claim(tmp_path, wanted)
    with folder.claim(out, plan.make(wanted)), pytest.raises(InputError, match="in use by another launch"):
        claim(out, wanted)
    (out / "study.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="has format 99"):
        claim(out, wanted)
