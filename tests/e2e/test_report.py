"""The report in a real browser."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from study.analysis.summary import analyse
from study.outputs import updater
from study.outputs.html import page as report
from study.record.store import Record
from tests.e2e.reports import TARGETS, trained
from tests.study.studies import drive, open_search

MODELS = ["hats", "elman", "pooled_linear"]
DRAWN = "section => Object.fromEntries([...section.querySelectorAll('figure')].map(figure => {" + (
    "const chart = figure.querySelector('.chart'); draw(chart);"
    "return [figure.querySelector('strong').textContent, {data: chart.data, layout: chart.layout}]}))"
)
CLIPPED = """[...document.querySelectorAll('th, td, .main-svg, .element span, p')].filter(element =>
    element.getBoundingClientRect().right > document.body.getBoundingClientRect().right + 1).length"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    models = ["hats", {"model": "elman", "space": {"learning_rate": 1e-6}}, "pooled_linear"]
    space = {"hidden_size": [8], "truncate_k": ["all"]}
    record = trained(tmp_path_factory.mktemp("report"), TARGETS, models, trials=1, epochs=4, space=space).record
    updater.write_files(record, analyse(record))
    return record.root


@pytest.fixture
def opened(out, page):
    """Return a function that gives a task's section of the page, and its rows of summary.csv."""
    page.goto((out / "report.html").as_uri())

    def section(task):
        rows = pd.read_csv(out / "summary.csv").query("task == @task").set_index("model")
        return page.locator("section.task").filter(has=page.get_by_role("heading", name=task, exact=True)), rows

    return section


def named(chart, name):
    return [trace for trace in chart["data"] if trace["name"] == name]


def test_each_kind_of_target_gets_its_pictures_and_the_numbers_of_summary_csv(opened):
    of_classes = {"ROC curves", "Precision and recall", "Calibration", "Confusion matrix"}
    own = {"two classes": of_classes, "three classes": of_classes}
    own |= {"number": {"Predicted against true"}, "survival": {"Kaplan-Meier curves by risk"}}
    directions = {"two classes": 'the class "yes"', "three classes": "the example's predicted class"}
    directions |= {"number": "a larger number", "survival": "a higher risk"}
    for task, expected in own.items():
        section, rows = opened(task)
        charts, first = section.evaluate(DRAWN), rows.recommended.idxmax()
        assert set(charts) & set().union(*own.values()) == expected
        for trace in charts[f"Difference from {first}"]["data"]:
            high = trace["x"][0] + trace["error_x"]["array"][0]
            assert high == pytest.approx(rows.recommended_difference_high[trace["name"]], abs=1e-3)
        for row in section.locator("tr.continued").all():
            model, _, test, interval = row.locator("th, td").all_inner_texts()[:4]
            shown = list(map(float, [test, *interval.split(" to ")]))
            assert shown == pytest.approx(rows.loc[model, ["test_mean", "test_low", "test_high"]].tolist(), abs=1e-4)
        assert re.search("We tested .* seeds.* We used set-study .* PyTorch", section.locator(".methods").inner_text())
        assert f"Red speaks for {directions[task]}," in section.inner_text()


def test_ties_are_those_of_the_paired_test_and_costs_have_no_exponent(opened, page):
    ties = 0
    for task in TARGETS:
        section, rows = opened(task)
        verdict = page.locator("article").filter(has=page.get_by_role("link", name=task, exact=True)).inner_text()
        tied = rows.query("not recommended and recommended_difference_low <= 0 <= recommended_difference_high").index
        said = re.search(r"A paired test cannot tell it apart from (.*?)\. That test compares example by", verdict)
        assert set(said[1].split(" and ") if said else ()) == set(tied) and not re.search(r"\de\+\d", verdict)
        ties += len(tied)
        for row in section.locator("tr.continued").all():
            model, *_, cost, _, _ = row.locator("th, td").all_inner_texts()
            assert float(cost.replace("k", "e3")) == pytest.approx(rows.cost[model], rel=0.005) and "e" not in cost
    assert ties


def test_the_elements_that_count_most_have_labels_of_their_own(opened):
    for task in TARGETS:
        examples = opened(task)[0].locator(".examples > div").all()
        labels = [example.locator(".element span").all_inner_texts() for example in examples]
        assert labels and all(len(set(own)) == len(own) > 1 for own in labels)


def test_the_area_under_a_roc_curve_is_the_tables_score(opened):
    section, rows = opened("two classes")
    for model in MODELS:
        (curve,) = named(section.evaluate(DRAWN)["ROC curves"], model)
        assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(rows.test_mean[model], abs=0.003)


def test_each_of_three_classes_has_its_figures_and_set_size_has_its_baseline(opened, out):
    section, rows = opened("three classes")
    charts, first = section.evaluate(DRAWN), rows.recommended.idxmax()
    assert {f"Output against set size: {name}" for name in "abc"} <= set(charts)
    assert named(charts["Score against set size"], "size only")
    table = pd.read_csv(out / "test_predictions.csv", dtype=str)
    table = table[(table.task == "three classes") & (table.model == first)]
    counts = confusion_matrix(table.target, table.prediction) / 2
    np.testing.assert_allclose(np.array(charts["Confusion matrix"]["data"][0]["text"], float), counts)
    cells = section.locator("table", has_text="recall").locator("td").all_inner_texts()
    expected = np.column_stack([counts.sum(1), counts.diagonal() / counts.sum(1), counts.diagonal() / counts.sum(0)])
    np.testing.assert_allclose(np.array(cells, float).reshape(3, 3), expected, atol=1e-4)


def test_the_recommended_model_is_on_top_and_a_poor_one_does_not_stretch_the_axis(opened):
    section, rows = opened("number")
    charts, first = section.evaluate(DRAWN), rows.recommended.idxmax()
    *others, last = (trace for trace in charts["Score against set size"]["data"] if "meta" in trace)
    assert last["name"] == first and all(trace["line"]["width"] < last["line"]["width"] for trace in others)
    assert charts["Score against cost"]["layout"]["yaxis"]["range"][1] < rows.val_score["elman"]


def test_the_legend_hides_a_model_in_every_chart_or_singles_it_out(opened):
    section, rows = opened("number")

    def shown():
        charts = section.evaluate(DRAWN)
        models = {trace["name"] for chart in charts.values() for trace in chart["data"] if "meta" in trace}
        return models - {"front"}, named(charts["Score against cost"], "front")[0]["x"]

    section.get_by_label("show hats").uncheck()
    assert shown()[0] == {"elman", "pooled_linear"}
    section.get_by_role("button", name="hats").click()
    assert shown() == ({"hats"}, [pytest.approx(rows.cost["hats"], rel=1e-4)])
    section.get_by_role("button", name="hats").click()
    assert shown()[0] == set(MODELS)


def test_the_curves_are_those_of_the_tested_runs_and_draws_of_passes_show_their_spread(opened, out):
    charts = opened("two classes")[0].evaluate(DRAWN)
    runs = [run for run in Record(out).runs() if run.pair[:2] == ("two classes", "hats") and run.kind == "final"]
    mean, kept = named(charts["Learning curves"], "hats")
    curves = [[row["val_auroc"] for row in run.outcome.curve] for run in runs]
    assert len(runs) == 4 and mean["y"] == pytest.approx(np.mean(curves, 0), abs=1e-4)
    assert sorted(kept["y"]) == pytest.approx(sorted(run.outcome.val_score for run in runs), abs=1e-4)
    spreads = named(charts["Score against Monte Carlo samples"], "hats")[0]["error_y"]["array"]
    assert spreads[0] > spreads[-1] > 0


def test_a_chart_downloads_as_svg_with_its_models_names(opened, page):
    with page.expect_download() as download:
        opened("two classes")[0].locator("figure", has_text="ROC curves").get_by_role("button").click()
    text = download.value.path().read_text()
    assert download.value.suggested_filename == "ROC curves.svg" and all(f">{model}<" in text for model in MODELS)


def test_nothing_is_clipped_on_a_phone_or_in_print_and_grey_text_can_be_read(opened, page):
    for width, event in [(1280, "resize"), (360, "resize"), (720, "beforeprint")]:
        page.emulate_media(media="print" if event == "beforeprint" else "screen")
        page.set_viewport_size({"width": width, "height": 800})
        opened("number")[0].evaluate(DRAWN)
        page.evaluate("name => dispatchEvent(new Event(name))", event)
        assert page.evaluate(CLIPPED) == 0 and (width < 1280 or not page.locator(".stacked").count())
    colour = page.locator(".weak").first.evaluate("cell => getComputedStyle(cell).color")
    luminance = ((np.array(re.findall(r"\d+", colour), float) / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]
    assert 1.05 / (luminance + 0.05) > 4.5


def test_a_stopped_study_gives_no_verdict_and_says_how_to_go_on(tmp_path, page):
    drive(open_search(tmp_path, models=["deepsets"], trials=1))
    page.goto(report.write(open_search(tmp_path, trials=1).record).as_uri())
    notice = page.locator(".unfinished").inner_text()
    assert f"As of {date.today()}" in notice and "1 of 2 pairs" in notice and str(tmp_path) in notice
    assert page.locator("article.open h2").inner_text() == "No verdict yet: deepsets leads among 1 of 2 models"
    assert "not finished" in page.locator(".grid").inner_text() and "running" not in page.inner_text("body")
