"""The manual's links, files and commands."""

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest

from search_spaces import PRESETS, manual
from study.config import plan, spec
from study.config.spec import Budget, Resources
from tests.e2e.commands import run
from tests.e2e.reproduction import assert_reproduced
from tests.trainables.readers.orders import CLEAN, FRAME
from trainables.learners import LEARNERS
from trainables.readers.options import TableOptions
from trainables.tasks import TASKS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_study_files_are_valid(page, tmp_path):
    for path, heading in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / path).exists(), path
        assert not heading or f"# {heading.replace('-', ' ')}\n" in (page.parent / path).read_text().lower()
    FRAME.assign(note="").to_csv(tmp_path / "orders.csv", index=False)
    for text in blocks(page, "yaml"):
        (tmp_path / "s.yaml").write_text(text)
        assert plan.make(spec.read(str(tmp_path / "s.yaml"))).spaces


def test_every_name_that_a_user_can_write_is_in_the_manual():
    names = [
        *LEARNERS,
        *TASKS,
        *Budget.model_fields,
        *Resources.model_fields,
        *TableOptions.__dataclass_fields__,
    ]
    text = "".join(page.read_text() for page in PAGES)
    assert not [name for name in [*names, *PRESETS] if f"`{name}`" not in text]


def test_the_table_of_hyperparameters_is_the_one_that_their_declarations_give():
    page = (ROOT / "docs/study-file.md").read_text()
    assert manual.with_table(page) == page and "| `weight_decay` |" in page


def test_the_readmes_commands_take_a_file_to_predictions(tmp_path):
    (tmp_path / "orders.csv").write_text(CLEAN)
    (tmp_path / "churn.yaml").write_text(blocks("README.md", "yaml")[0])
    lines = [shlex.split(line, comments=True) for line in blocks("README.md", "sh")[1].splitlines()]
    for words in (words for words in lines if words[0] == "python" and "study.ui" not in words):
        result = run(tmp_path, *words[2:])
        assert result.returncode == 0, result.stderr
    assert sorted(pd.read_csv(tmp_path / "predictions.csv").customer) == sorted(set(FRAME.customer))
    assert_reproduced(tmp_path / "runs/churn")
    assert {"pooled_kernel", "ensemble"} <= set(pd.read_csv(tmp_path / "runs/churn/summary.csv").model)
    assert (
        run(tmp_path, "study.replay", "runs/churn", "churn", "ensemble", 0, "--fold", 1, "--final", 0).returncode == 0
    )


@pytest.mark.slow
def test_the_tutorial_goes_from_tcga_lung_to_an_external_score_and_an_explanation(tmp_path, study_data):
    """Two of the default models keep it short."""
    (tmp_path / "examples").mkdir()
    study = (ROOT / "examples/lung.yaml").read_text()
    (tmp_path / "examples/lung.yaml").write_text(
        f"{study}models: [pooled_kernel, pooled_linear, ensemble]\ntrials: 1\nseeds: 1"
    )
    variables = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "STUDY_DATA": str(study_data)}
    (script,) = blocks("docs/slides.md", "sh")
    said = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, env=os.environ | variables, text=True)
    scores, elements = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("scores", "elements"))
    assert "No example was in the study" in said and scores.set_index("metric").low["auroc"] > 0.6
    assert elements.case_id.nunique() == scores.examples[0] and elements.case_id.str.startswith("TCGA-5").all()
    assert_reproduced(tmp_path / "runs/lung")


@pytest.mark.slow
def test_a_wheel_runs_the_quick_study_and_predicts_outside_the_checkout(tmp_path):
    shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info"))
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "./source"], cwd=tmp_path, check=True)
    shutil.rmtree(tmp_path / "source")
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    subprocess.run([*pip, "--python", python, "install", *offline, *tmp_path.glob("*.whl")], check=True)
    next(tmp_path.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(site.getsitepackages()[0])

    digits = ROOT / "examples/digits.csv"
    for arguments in (["study.launch"], ["study.predict", "runs/quick", digits, "--task", "union_sum"]):
        subprocess.run([python, "-m", *arguments], cwd=tmp_path, check=True)
    sums = pd.read_csv(digits).groupby("example").value.agg(lambda values: sum(set(values)))
    assert pd.read_csv(tmp_path / "predictions.csv").prediction.tolist() == pytest.approx(sums.tolist(), abs=1)
