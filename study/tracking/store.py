"""The study as MLflow runs: one per pair, with its trials and final runs under it.

Runs are found again by a key among their tags, and a run's status is set last, so any write can be repeated.
"""

import time
from dataclasses import dataclass
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as MlflowRun

from study import folder
from study.plan import Pair
from study.runs import Run
from study.summary import Summary
from study.tracking import ARTIFACTS, DATABASE, EXPERIMENT_ID
from trainables.files import building

KEY = "study.key"


@dataclass
class _Entry:
    id: str
    status: str
    tags: dict[str, str]
    epochs: int = 0  # of its curve that MLflow holds
    deleted: bool = False  # by a user, in the UI

    @classmethod
    def of(cls, run: MlflowRun) -> "_Entry":
        epochs, deleted = int(run.data.metrics.get("epoch", 0)), run.info.lifecycle_stage == "deleted"
        return cls(run.info.run_id, run.info.status, run.data.tags, epochs, deleted)


class Store:
    def __init__(self, root: Path, facts: dict[str, dict[str, str]]) -> None:
        if not (root / DATABASE).exists():  # its tables take seconds to make, and not in one transaction
            with building(root / DATABASE) as partial:
                tags = {"mlflow.experimentKind": "custom_model_development"}
                name = f"Study {folder.manifest(root)['name']}"
                MlflowClient(folder.sqlite_url(partial)).create_experiment(name, (root / ARTIFACTS).as_uri(), tags)
        self.client, self.facts = MlflowClient(folder.sqlite_url(root / DATABASE)), facts
        self.entries: dict[str, _Entry] = {}
        token = None
        while True:
            page = self.client.search_runs([EXPERIMENT_ID], run_view_type=ViewType.ALL, page_token=token)
            self.entries |= {run.data.tags[KEY]: _Entry.of(run) for run in page if KEY in run.data.tags}
            if not (token := page.token):
                break

    def write_run(self, run: Run) -> None:
        outcome, known = run.outcome, self.entries.get(run.name)
        if known and (known.deleted or known.status in ("FINISHED", "FAILED")):
            return
        parent = self._pair(run.pair)
        self._set_status(parent, "RUNNING")
        tags = {"mlflow.parentRunId": parent.id, "kind": "final" if run.final else "trial", "trial": str(run.trial)}
        entry = self._entry(run.name, run.pair, tags, run.started)
        now = _milliseconds(time.time())
        metrics = [
            Metric(name, value, now, epoch)
            for epoch, row in enumerate(outcome.curve[entry.epochs :], entry.epochs + 1)
            for name, value in {**row, "epoch": epoch}.items()
        ]
        tags = {"state": outcome.state}
        if run.finished:
            results = {**outcome.metrics, "train_seconds": outcome.train_seconds, "seconds": outcome.seconds}
            if outcome.val_score is not None:
                results["val_score"] = outcome.val_score
            metrics += [Metric(name, value, now, len(outcome.curve)) for name, value in results.items()]
            tags |= {f"version.{name}": version for name, version in run.versions.items()}
            tags |= {"error": outcome.error[:1000]} if outcome.error else {}
        params = {**run.settings, "seed": run.seed, "task": run.pair.task, "model": run.pair.model}
        self._log(entry, metrics, {} if entry.epochs else params, tags)
        entry.epochs = max(entry.epochs, len(outcome.curve))
        status = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED"}.get(outcome.state, "FAILED")
        self._set_status(entry, status, run.started + outcome.seconds)

    def write_summary(self, summary: Summary) -> None:
        """A longer search may change the winner, so this is in tags, and in metrics by the number of trials."""
        entry, best = self._pair(summary.pair), summary.winner
        if entry.tags.get("trials") != str(summary.trials):
            for other in self.entries.values():
                if other.tags.get("mlflow.parentRunId") == entry.id and other.tags["kind"] == "final":
                    current = best is not None and other.tags["trial"] == str(best.trial)
                    self._log(other, [], {}, {"superseded": str(not current).lower()})
            now = _milliseconds(time.time())
            metrics = [Metric(name, value, now, summary.trials) for name, value in summary.numbers.items()]
            winner = {**best.settings, "trial": best.trial} if best else {}
            tags = {f"winner.{name}": str(value) for name, value in winner.items()}
            params = {**summary.pair._asdict(), **self.facts[summary.pair.task]}
            self._log(entry, metrics, params, tags | {"verdict": summary.verdict, "trials": str(summary.trials)})
        self._set_status(entry, "FAILED" if summary.verdict == "failed" else "FINISHED")

    def close_unfinished(self) -> None:
        for entry in self.entries.values():
            if entry.status == "RUNNING":
                self._set_status(entry, "KILLED")

    def _pair(self, pair: Pair) -> _Entry:
        return self._entry(str(pair), pair, {"kind": "pair"}, time.time())

    def _entry(self, key: str, pair: Pair, tags: dict[str, str], started: float) -> _Entry:
        if key not in self.entries:
            facts = self.facts[pair.task]
            tags = {KEY: key, **pair._asdict(), "metric": facts["metric"], "data": facts["data"], **tags}
            self.entries[key] = _Entry.of(self.client.create_run(EXPERIMENT_ID, _milliseconds(started), tags, key))
        return self.entries[key]

    def _log(self, entry: _Entry, metrics: list[Metric], params: dict[str, object], tags: dict[str, str]) -> None:
        tags = {name: value for name, value in tags.items() if entry.tags.get(name) != value}
        if not entry.deleted and (metrics or params or tags):
            self.client.log_batch(
                entry.id,
                metrics,
                [Param(name, str(value)) for name, value in params.items()],
                [RunTag(name, value) for name, value in tags.items()],
            )
            entry.tags |= tags

    def _set_status(self, entry: _Entry, status: str, ended: float | None = None) -> None:
        if entry.deleted or entry.status == status:
            return
        if status == "RUNNING":
            self.client.update_run(entry.id, status)
        else:
            self.client.set_terminated(entry.id, status, _milliseconds(ended or time.time()))
        entry.status = status


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
