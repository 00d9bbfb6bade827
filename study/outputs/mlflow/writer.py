"""The study as MLflow runs: one per pair, with its trials and final runs under it.

Runs are found again by two of their tags, the study's id and a key. A run's status is set last, so any write can be
repeated.
"""

import hashlib
import json
import math
import re
import time
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as MlflowRun

from study.analysis.summary import Summary
from study.config.plan import Pair
from study.outputs import export
from study.outputs.mlflow import ARTIFACTS, DATABASE, EXPERIMENT_ID, Server, saved_views
from study.outputs.mlflow.database import relocate
from study.record import damage, folder
from study.record.runs import Run
from trainables.learners import BASELINES
from trainables.learners.training import Params
from trainables.storage import building

SET_SIZES = ("truncate_k", "train_k")
WORDS = {**dict.fromkeys(SET_SIZES, "all"), "penalty": "blend", "kernel_width": "blend"}  # They stand among numbers.
NOTE = "mlflow.note.content"
INTERRUPTED = "The launch stopped before this had finished. Nothing is lost: the same command resumes it."
# Tags for our own use: how a run is found again, and what was last written of a pair's summary and of its model.
STUDY, KEY = "study.id", "study.key"
DIGEST, MODEL_RUNS, MODEL_BYTES = "study.digest", "study.model_runs", "study.model_bytes"


@dataclass
class _Known:
    """What MLflow holds of one run."""

    id: str
    status: str
    tags: dict[str, str]
    epochs: int = 0  # of its curve that MLflow holds
    deleted: bool = False  # by a user, in the UI
    has_params: bool = False  # MLflow refuses to change one.
    metrics: frozenset[str] = frozenset()  # the names that a pair's run has had

    @classmethod
    def of(cls, run: MlflowRun) -> "_Known":
        epochs, deleted = int(run.data.metrics.get("epoch", 0)), run.info.lifecycle_stage == "deleted"
        logged = (bool(run.data.params), frozenset(run.data.metrics))
        return cls(run.info.run_id, run.info.status, run.data.tags, epochs, deleted, *logged)


class Writer:
    def __init__(self, root: Path, server: Server | None = None) -> None:
        """Write to the folder's own database, unless a server is given."""
        self.root, self.manifest, self.local = root, folder.read_manifest(root), not server
        name, tags = f"Study {self.manifest.name}", saved_views.tags(self.manifest)
        if server:
            self.client, name = MlflowClient(server.uri), server.experiment or f"{name} ({self.manifest.id})"
            found = self.client.get_experiment_by_name(name)
            self.experiment = found.experiment_id if found else self.client.create_experiment(name, tags=tags)
        else:
            if (root / DATABASE).exists() and not damage.is_sound_database(root / DATABASE, "runs"):
                (root / DATABASE).replace(root / f"{DATABASE}.damaged")  # Users may want to save their remarks from it.
            if not (root / DATABASE).exists():  # Its tables take seconds to make, and not in one transaction.
                with building(root / DATABASE) as partial:
                    MlflowClient(folder.sqlite_url(partial)).create_experiment(name, (root / ARTIFACTS).as_uri(), tags)
            relocate(root, root / DATABASE)
            self.client, self.experiment = MlflowClient(folder.sqlite_url(root / DATABASE)), EXPERIMENT_ID
        if not (server and server.experiment):  # The study may have grown. A shared experiment keeps its own views.
            for key, value in tags.items() - self.client.get_experiment(self.experiment).tags.items():
                self.client.set_experiment_tag(self.experiment, key, value)
        self.known: dict[str, _Known] = {}
        # In a study's own experiment, runs of format 1 do not say whose they are.
        token, query = None, f"tags.`{STUDY}` = '{self.manifest.id}'" if server and server.experiment else ""
        while True:
            page = self.client.search_runs([self.experiment], query, ViewType.ALL, page_token=token)
            own = (run for run in page if run.data.tags.get(STUDY, self.manifest.id) == self.manifest.id)
            self.known |= {run.data.tags[KEY]: _Known.of(run) for run in own if KEY in run.data.tags}
            if not (token := page.token):
                break

    def write_run(self, run: Run) -> None:
        outcome, known = run.outcome, self.known.get(run.name)
        if known and (known.deleted or known.status in ("FINISHED", "FAILED")):
            return
        parent = self._pair(run.pair.without_fold)
        if DIGEST not in parent.tags:  # A pair's result stands while it is extended, and if that is interrupted.
            self._set_status(parent, "RUNNING")
            self._log(parent, [], {}, {"verdict": "running", NOTE: "This pair has no result yet."})
        tags = {"mlflow.parentRunId": parent.id, "kind": run.kind, "trial": str(run.trial)}
        tags |= {} if run.pair.fold is None else {"fold": str(run.pair.fold)}
        entry = self._find_or_create(run.name, self._tags(run.pair) | tags, run.started)
        now = _milliseconds(run.started)  # With the same time stamp, MLflow drops a repeated value.
        metrics = [
            Metric(name, value, now, epoch)
            for epoch, row in enumerate(outcome.curve[entry.epochs :], entry.epochs + 1)
            for name, value in {**row, "epoch": epoch}.items()
        ]
        tags = {"state": outcome.state} | _words(run)
        if run.finished:
            results = {**outcome.metrics, "train_seconds": outcome.train_seconds, "seconds": outcome.seconds}
            scores = {"val_score": outcome.val_score, "selection_score": outcome.selection_score}
            scores["selection_loss"] = outcome.selection_loss
            results |= {name: score for name, score in scores.items() if score is not None}
            metrics += [Metric(name, value, now, len(outcome.curve)) for name, value in results.items()]
            tags |= {f"version.{name}": version for name, version in run.versions.items()}
            tags |= {"host": outcome.host}
            tags |= {"error": outcome.error[:1000]} if outcome.error else {}
        params = {**self._plottable(run), "seed": run.seed, "task": run.pair.task, "model": run.pair.model}
        self._log(entry, metrics, {} if entry.has_params else params, tags)
        entry.epochs, entry.has_params = max(entry.epochs, len(outcome.curve)), True
        status = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED"}.get(outcome.state, "FAILED")
        self._set_status(entry, status, run.started + outcome.seconds)

    def write_summary(self, summary: Summary) -> None:
        """A summary can change as the study grows. So it is kept in tags, and in metrics whose step is the trials."""
        entry, description = self._pair(summary.pair), _description(summary)
        digest = _digest([summary.trials, description, summary.numbers, summary.settings])
        if entry.tags.get(DIGEST) != digest:
            self._mark_runs(entry, summary)
            # MLflow cannot delete a metric, so one that has lost its meaning becomes NaN.
            numbers, now = dict.fromkeys(entry.metrics, math.nan) | summary.numbers, _milliseconds(time.time())
            metrics = [Metric(name, value, now, summary.trials) for name, value in numbers.items()]
            winner = {**summary.settings, "trial": summary.trial} if summary.winners else {}
            tags = {f"winner.{name}": str(value) for name, value in winner.items()}
            tags |= {"verdict": summary.verdict, "recommended": str(summary.recommended).lower()}
            tags |= {NOTE: description, "trials": str(summary.trials)}
            tags |= {"error": summary.cause[:1000]} if summary.cause or "error" in entry.tags else {}
            self._log(entry, metrics, self._params(summary.pair), {})
            self._log(entry, [], {}, tags | {DIGEST: digest})
            entry.metrics = frozenset(numbers)
        if summary.exported and not entry.deleted:
            self._log_model(entry, summary)
        self._set_status(entry, "FINISHED" if summary.exported else "FAILED")

    def _mark_runs(self, pair: _Known, summary: Summary) -> None:
        """Mark the runs that the pair's result rests on, and unmark those of an earlier result."""
        current = {run.name for run in (*summary.winners, *summary.runs)}
        for key, other in self.known.items():
            if other.tags.get("mlflow.parentRunId") != pair.id:
                continue
            marks = {"recommended": key in current and summary.recommended}
            marks |= {"winner": key in current} if other.tags["kind"] == "trial" else {}
            tags = {name: str(value).lower() for name, value in marks.items() if value or name in other.tags}
            tags |= {"superseded": str(key not in current).lower()} if other.tags["kind"] == "final" else {}
            self._log(other, [], {}, tags)

    def _plottable(self, run: Run) -> Params:
        """A plot drops a word among numbers, so a word is a tag. "all" also means the size of the largest set."""
        largest, words = self.manifest.tasks[run.pair.task].largest_set, _words(run)
        numbers = {name: value for name, value in run.settings.items() if name not in words}
        return numbers | {name: largest for name in SET_SIZES if largest and name in words}

    def _log_model(self, entry: _Known, summary: Summary) -> None:
        """Log the pair's model unless MLflow has it, whole. An earlier model stays, so that its URI goes on working."""
        runs = _digest([run.name for run in summary.exported])
        if entry.tags.get(MODEL_RUNS) == runs and not self._model_is_damaged(entry):
            return
        from study.outputs.mlflow import logged_models  # It is slow to import.

        path = export.path_of(self.root, summary.pair)
        uri = logged_models.log(self.client, self.experiment, entry.id, self.root, path, summary.trials, runs)
        size = {MODEL_BYTES: self._model_bytes(uri)} if self.local else {}
        self._log(entry, [], {}, {"model_uri": uri, MODEL_RUNS: runs, **size})

    def write_report(self, path: Path) -> None:
        entry = self._find_or_create("report", {"kind": "report"}, time.time())
        if not entry.deleted:
            self.client.log_artifact(entry.id, str(self.root / path.name))
        self._set_status(entry, "FINISHED")

    def close_unfinished(self) -> None:
        for entry in self.known.values():
            if entry.status == "RUNNING":
                is_pair = entry.tags["kind"] == "pair"
                tags = {"verdict": "interrupted", NOTE: INTERRUPTED} if is_pair else {"state": "interrupted"}
                self._log(entry, [], {}, {} if DIGEST in entry.tags else tags)
                self._set_status(entry, "KILLED")

    def _model_is_damaged(self, entry: _Known) -> bool:
        return MODEL_BYTES in entry.tags and entry.tags[MODEL_BYTES] != self._model_bytes(entry.tags["model_uri"])

    def _model_bytes(self, uri: str) -> str:
        """Return the size of a logged model's files in the study folder."""
        files = (self.root / ARTIFACTS / "models" / uri.removeprefix("models:/")).rglob("*")
        return str(sum(path.stat().st_size for path in files if path.is_file() and "__pycache__" not in path.parts))

    def _pair(self, pair: Pair) -> _Known:
        return self._find_or_create(str(pair), self._tags(pair) | {"kind": "pair"}, time.time())

    def _tags(self, pair: Pair) -> dict[str, str]:
        task = self.manifest.tasks[pair.task]
        return {"task": pair.task, "model": pair.model, "metric": self.manifest.metric(pair.task), "data": task.data}

    def _params(self, pair: Pair) -> dict[str, object]:
        options, budget = self.manifest.tasks[pair.task].options, self.manifest.budget
        limits = {"epochs": budget.epochs, "patience": budget.patience, "study_seed": budget.seed}
        shown = {f"task.{key}": json.dumps(value)[:500] for key, value in options.items()}
        return {"task": pair.task, "model": pair.model, **shown, **limits}

    def _find_or_create(self, key: str, tags: dict[str, str], started: float) -> _Known:
        if key not in self.known:
            tags = {STUDY: self.manifest.id, KEY: key, "study": self.manifest.name, **tags}
            run = self.client.create_run(self.experiment, _milliseconds(started), tags, key)
            self.known[key] = _Known.of(run)
        return self.known[key]

    def _log(self, entry: _Known, metrics: list[Metric], params: dict[str, object], tags: dict[str, str]) -> None:
        tags = {name: value for name, value in tags.items() if entry.tags.get(name) != value}
        if not entry.deleted and (metrics or params or tags):
            self.client.log_batch(
                entry.id,
                metrics,
                [Param(name, str(value)) for name, value in params.items()],
                [RunTag(name, value) for name, value in tags.items()],
            )
            entry.tags |= tags

    def _set_status(self, entry: _Known, status: str, ended: float | None = None) -> None:
        if entry.deleted or entry.status == status:
            return
        if status == "RUNNING":
            self.client.update_run(entry.id, status)
        else:
            self.client.set_terminated(entry.id, status, _milliseconds(ended or time.time()))
        entry.status = status


def _words(run: Run) -> dict[str, str]:
    return {name: word for name, word in WORDS.items() if run.settings.get(name) == word}


def _description(summary: Summary) -> str:
    """Return a pair's description. MLflow shows it as Markdown, so the notes, which can name models, are escaped."""
    if not summary.exported:
        return "Every trial or final run failed. The tag `error` gives the cause."
    (test, low, high), constant, size = summary.interval("test"), *(summary.numbers[name] for name in BASELINES)
    sentences = [
        f"**{summary.verdict.capitalize()}.** Test {summary.metric} {test:.4g} (95% interval {low:.4g} to {high:.4g}), "
        f"against {constant:.4g} for a constant and {size:.4g} from set sizes alone.",
        *(["This is the recommended model of its task; quote `nested_mean`."] if summary.recommended else []),
        *(re.sub(r"([\\`*_\[\]<>&~:@])", r"\\\1", note) for note in summary.remarks),
        "The `winner` tags hold the chosen settings. In the runs under this one, a trial's scores are on validation "
        "data, and a final run's on test data.",
    ]
    return " ".join(sentences)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
