import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from study.analysis.summary import Analysis
from study.outputs import export, predictions_file, result_tables
from study.outputs.html import charts, page, paper_scores
from study.outputs.html.answer import answer
from study.outputs.html.task_data import TaskData
from study.outputs.mlflow.writer import NOTE, Writer
from study.record.store import Record
from tests.e2e.commands import mlflow_runs
from tests.study.studies import drive, open_search, summaries, train_study

HOSTILE = "=../<img src=x onerror=alert(1)></script>\"'\\input{x} 5% & a_b | *c*"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.texts.append(data)


def test_names_and_labels_stay_text_everywhere(tmp_path):
    label = '"' + HOSTILE.replace('"', '""') + '"'
    rows = (
        f"{i % 60},{i // 60 % 2},{label if i % 7 else 'b'},{i % 11}.5,{label if i % 2 else 'a'}" for i in range(300)
    )
    (tmp_path / "t.csv").write_text("\n".join(["e,m,<img src=y>,x,y", *rows]))
    task = {"task": "table", "name": HOSTILE, "path": tmp_path / "t.csv", "example": "e", "member": "m", "target": "y"}
    model, root = {"model": "hats", "name": "<img src=z>"}, tmp_path / "out"
    record = train_study(root, tasks=[task | {"folds": 1}], models=[model], trials=1, epochs=2).record

    found = Page(page.write(record))
    assert HOSTILE in found.texts and not found.tags & {"img", "src", "onerror"}
    drawn = [json.loads(text) for text in found.texts if text.startswith('{"data"')]
    assert len(drawn) >= 5 and "<img" not in json.dumps(drawn)
    assert export.find(root).resolve().parent.parent == root / "models"
    assert r"\textbackslash{}input\{x\} 5\% \& a\_b \textbar{} {*}c{*}" in (root / "table.tex").read_text()
    header, _, row, *_ = (root / "table.md").read_text().splitlines()
    assert len(re.split(r"(?<!\\)\|", row)) == len(header.split("|")) and not re.search(r"(?<!\\)<", header + row)


def test_the_verdict_says_when_a_model_learned_only_set_size(tmp_path):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 12, 300)
    rows = (f"{e},{rng.normal():.3f},{int(size > 5)}" for e, size in enumerate(sizes) for _ in range(size))
    (tmp_path / "t.csv").write_text("\n".join(["e,x,y", *rows]))
    task = {"task": "table", "name": "t", "path": tmp_path / "t.csv", "example": "e", "target": "y", "folds": 1}
    record = train_study(tmp_path / "out", tasks=[task], models=["deepsets"], trials=1).record
    said = answer(TaskData(Analysis(record, "t")))
    assert said.headline == "The chosen model, deepsets, learned only set size"
    assert "set sizes alone 1.0000" in said.sentences[1] and "does not depend on order" in said.sentences[2]


def table_study(home, rows, **options):
    (home / "t.csv").write_text("\n".join(["e,x,y", *rows]))
    task = {"task": "table", "name": "t", "path": home / "t.csv", "example": "e", "target": "y", "folds": 1} | options
    return Analysis(train_study(home / "out", tasks=[task], models=["pooled_linear"], trials=1, seeds=1).record, "t")


def test_a_set_size_with_one_class_gets_no_auroc(tmp_path):
    rng = np.random.default_rng(0)
    bags = [(e, 1 + e % 3, e % 3 and e % 2) for e in range(300)]  # Those of one element are all negative.
    rows = [f"{e},{y + 0.4 * rng.normal():.3f},{y}" for e, size, y in bags for _ in range(size)]
    data = TaskData(table_study(tmp_path, rows, metric="auroc", types={"x": "number"}))
    drawn = {chart.title: chart for chart in charts.charts(data)}
    assert [trace["x"] for trace in drawn["Score against set size"].traces] == [[2, 3], [2, 3]]
    assert drawn["Output against set size"].traces[0]["x"] == [1, 2, 3] and "Search history" not in drawn


def test_an_explained_count_is_the_unrounded_prediction(tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"{e},{rng.normal(y):.3f},{y}" for e, y in enumerate(rng.poisson(4, 200)) for _ in range(2)]
    analysis = table_study(tmp_path, rows, predict="number")
    predictions_file.write(analysis.record, [analysis])
    table = pd.read_csv(tmp_path / "out/test_predictions.csv").query("model == 'pooled_linear'").set_index("example")
    shown = {int(example["name"]): float(example["facts"][-1].split()[1]) for example in TaskData(analysis).explained}
    assert len(shown) == 3 and shown == pytest.approx(table.prediction[list(shown)].to_dict(), rel=1e-3)


def test_every_output_says_while_the_recommendation_may_change(tmp_path):
    def outputs(record):
        analysis = Analysis(record, "t")
        row = next(row for row in analysis.summaries if row.pair.model == "deepsets")
        result_tables.write(record, [analysis])
        Writer(tmp_path).write_summary(row)
        return [
            page.write(record).read_text(),
            (tmp_path / "summary.csv").read_text(),
            *(run.data.tags[NOTE].replace("\\", "") for run in mlflow_runs(tmp_path)),
        ]

    settings, caveat = {"trials": 1, "epochs": 1, "seeds": 1}, "may change, since these are not finished: hats."
    train_study(tmp_path, models=["deepsets"], **settings)
    assert [caveat in text for text in outputs(open_search(tmp_path, **settings).record)] == [True] * 3
    assert [caveat in text for text in outputs(train_study(tmp_path, **settings).record)] == [False] * 3


def test_an_ensembles_order_figures_do_not_come_from_its_invariant_seeds_alone(tmp_path):
    record = drive(open_search(tmp_path, models=["hats", "deepsets", "ensemble"], trials=1)).record
    still, moved = (run.outcome for run in record.runs() if run.pair.model == "ensemble" and run.kind == "final")
    still.metrics |= {"permutation_variance": 0.0, "flip_share": 0.0}
    moved.metrics |= {"permutation_variance": 0.02}
    numbers = next(row.numbers for row in summaries(record) if row.pair.model == "ensemble")
    assert numbers["permutation_variance"] == pytest.approx(0.01) and "flip_share" not in numbers


def test_a_report_can_be_made_at_any_point_of_a_study(tmp_path):
    search, finished = open_search(tmp_path, trials=3), []
    while not finished or not search.done:
        finished.append("Not finished." not in page.write(Record(tmp_path)).read_text())
        drive(search, events=7)
    assert not any(finished) and "Not finished." not in page.write(Record(tmp_path)).read_text()


def test_a_score_that_owes_to_a_feature_with_the_answer_is_marked(tmp_path):
    models = [{"model": "symmetric", "name": name, "space": {"pairs": name == "aided"}} for name in ("aided", "plain")]
    tasks = [{"task": name, "examples": 20} for name in ("min_dist", "sum")]
    path = page.write(train_study(tmp_path, tasks=tasks, models=models, trials=1, epochs=1, seeds=1).record)
    _, _, min_dist, total, _, note = (tmp_path / "table.md").read_text().splitlines()
    assert ["†" in cell for cell in min_dist.split("|")[5:7]] == [True, False] and "†" not in total and "†" in note
    assert "It was given pairs" in path.read_text()


def test_the_papers_figures_stand_only_beside_the_papers_task():
    options = {"task": "union_sum", "m": 5, "examples": 10_000}
    assert paper_scores.figures(options)["hats"] == 0.996
    assert paper_scores.figures(options | {"m": 6}) == paper_scores.figures(options | {"examples": 500}) == {}
