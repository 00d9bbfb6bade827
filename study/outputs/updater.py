"""The exported models and MLflow, kept up to date with the record."""

from pathlib import Path
from types import TracebackType
from typing import Self

from study.analysis.summary import Summary, analyse
from study.outputs.export import export
from study.outputs.mlflow.feed import Feed
from study.record.runs import Run
from study.record.store import Record

REPORT = "report.html"


class Views:
    """Leaving its context waits for MLflow, but only briefly after an error or if the study was `interrupted`."""

    def __init__(self, record: Record, tracking_uri: str | None = None) -> None:
        self.record, self.interrupted = record, False
        self.feeds = [Feed(record.root), *([Feed(record.root, tracking_uri)] if tracking_uri else [])]
        self.behind: list[Feed] = []  # those that lack something at the end

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        self.behind = [feed for feed in self.feeds if not feed.close(patient=not (kind or self.interrupted))]

    @property
    def complaints(self) -> list[str]:
        return [feed.complaint for feed in self.behind]

    def catch_up(self) -> None:
        for run in self.record.runs():
            if run.finished:
                self.run_changed(run)
        for analysis in analyse(self.record):
            self.results_changed(analysis.summaries)

    def run_changed(self, run: Run) -> None:
        self._send(run)

    def results_changed(self, summaries: list[Summary]) -> None:
        for summary in summaries:
            export(self.record, summary)
            self._send(summary)

    def send_report(self) -> None:
        if (self.record.root / REPORT).exists():
            self._send(self.record.root / REPORT)

    def _send(self, message: Run | Summary | Path) -> None:
        for feed in self.feeds:
            feed.send(message)
