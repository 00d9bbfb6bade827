"""Keeping the outputs in step with the record, so that all of them show the same results."""

import time
from pathlib import Path
from types import TracebackType
from typing import Self

from study.analysis.summary import Analysis, Summary, analyse
from study.config.plan import Pair
from study.outputs import BEHIND, export, predictions_file, result_tables
from study.outputs.html import REPORT
from study.outputs.mlflow import Server
from study.outputs.mlflow.feed import Feed
from study.record.runs import Run
from study.record.store import Record

WRITING_SHARE = 0.05  # Rewriting the files during a launch takes at most this share of its time.


def write_files(record: Record, analyses: list[Analysis], report: bool = True) -> None:
    """Write the CSV files and, if `report`, the report."""
    result_tables.write(record, analyses)
    predictions_file.write(record, analyses)
    if report:
        from study.outputs.html import page  # It is slow to import, so the first trial does not wait for it.

        page.write(record, analyses)


class Updater:
    """Leaving its context waits for MLflow. After an error or an interruption it waits only briefly."""

    def __init__(self, record: Record, server: Server | None = None) -> None:
        self.record, self.interrupted = record, False
        (record.root / BEHIND).touch()
        self.local_feed = Feed(record.root)
        self._feeds = [self.local_feed, Feed(record.root, server)] if server else [self.local_feed]
        self.lagging: list[Feed] = []  # the feeds that lack something at the end
        self._analyses = {analysis.task: analysis for analysis in analyse(record)}
        self._files_are_stale, self._next_writing = False, 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        self.lagging = [feed for feed in self._feeds if not feed.close(patient=not (error or self.interrupted))]
        if not error and self.local_feed not in self.lagging:
            (self.record.root / BEHIND).unlink(missing_ok=True)

    @property
    def analyses(self) -> list[Analysis]:
        return list(self._analyses.values())

    @property
    def complaints(self) -> list[str]:
        return [feed.complaint for feed in self.lagging]

    @property
    def remarks(self) -> list[str]:
        return [remark for feed in self._feeds for remark in feed.remarks]

    def catch_up(self) -> None:
        """Export and send all that the record holds. What the outputs already have is not written again."""
        for run in self.record.runs():
            if run.finished:
                self.run_changed(run)
        for analysis in self.analyses:
            self._publish(analysis)

    def run_changed(self, run: Run) -> None:
        self._send(run)
        self._refresh_files()

    def pair_finished(self, pair: Pair) -> None:
        """A new result can change the recommendation, so its whole task is analysed again."""
        self._analyses[pair.task] = Analysis(self.record, pair.task)
        self._publish(self._analyses[pair.task])
        # Files of an earlier launch must not go on showing a result that has been replaced.
        self._files_are_stale = (self.record.root / result_tables.SUMMARY).exists()
        self._refresh_files()

    def _refresh_files(self) -> None:
        if self._files_are_stale and (started := time.monotonic()) > self._next_writing:
            self.write_files(finished=False)
            self._files_are_stale = False
            self._next_writing = started + (time.monotonic() - started) / WRITING_SHARE

    def write_files(self, finished: bool) -> None:
        """The report is first written when the study has finished. From then on it is kept current."""
        path = self.record.root / REPORT
        write_files(self.record, self.analyses, report=finished or path.exists())
        if path.exists():
            self._send(path)

    def _publish(self, analysis: Analysis) -> None:
        for summary in analysis.summaries:
            export.export(self.record, summary)
            self._send(summary)

    def _send(self, message: Run | Summary | Path) -> None:
        for feed in self._feeds:
            feed.send(message)
