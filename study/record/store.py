"""The record, a study's one source of truth: an Optuna study per search in optuna.db, and arrays beside it.

A trial is entered with its hyperparameters before it starts, and counts as finished only once its state says
so. A winner or a final run counts only once its attribute is on the study. Each of those is one transaction, and
the last write of its kind, so a kill at any moment leaves a record from which the study goes on.
"""

from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState

from study.config.plan import Pair
from study.record import damage, folder
from study.record.folder import DATABASE
from study.record.runs import Purpose, Run
from study.search.suggestions import distribution
from trainables.errors import InputError
from trainables.learners.training import Outcome
from trainables.storage import Arrays, Unreadable, building, load_arrays, save_arrays
from trainables.targets.metrics import METRICS

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}  # all others are FAIL


@dataclass(frozen=True)
class SearchResult:
    """The end of a search. It holds until the search gets more trials."""

    trials: int
    winner: int | None
    minutes: float | None  # the time budget that cut it short


class Record:
    def __init__(self, root: Path, create: bool = False) -> None:
        self.root, self.manifest = root, folder.manifest(root)
        searches = [search for pair in self.manifest.spaces for search in self.manifest.searches(pair)]
        if not any((root / name).exists() for name in (DATABASE, "finals", "tasks", "trials.csv")):
            if not create:
                raise InputError(f"{root} has no {DATABASE} yet; study.launch makes it in its first seconds")
            self._create(searches)
        elif not damage.is_sound_database(root / DATABASE, "studies"):
            raise damage.of_record(root, root / DATABASE)
        url = folder.sqlite_url(root / DATABASE)
        self.storage = optuna.storages.RDBStorage(url, engine_kwargs={"connect_args": {"timeout": 60}})
        self.trials: dict[Pair, list[Run]] = {}
        self.finals: dict[Pair, list[Run]] = {}  # the finished runs after the search, of every winner it has had
        self._closures: dict[Pair, SearchResult] = {}
        self._study_ids: dict[Pair, int] = {}
        self._trial_ids: dict[tuple[Pair, int], int] = {}
        self._references: dict[str, Arrays] = {}
        for search in searches:
            self._load(search)

    def _create(self, searches: list[Pair]) -> None:
        with building(self.root / DATABASE) as partial:  # its tables are not made in one transaction
            storage = optuna.storages.RDBStorage(folder.sqlite_url(partial))
            for search in searches:
                maximize = METRICS[self.manifest.metric(search.task)].sign > 0
                storage.create_new_study(
                    [StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE], str(search)
                )
            storage.engine.dispose()

    def _load(self, search: Pair) -> None:
        study_id = self._study_ids[search] = self.storage.get_study_id_from_name(str(search))
        attributes = self.storage.get_study_user_attrs(study_id)
        self.finals[search] = [
            _run(search, **kept) for key, kept in attributes.items() if key.split()[0] in get_args(Purpose)
        ]
        if "closure" in attributes:
            self._closures[search] = SearchResult(**attributes["closure"])
        self.trials[search] = []
        for trial in self.storage.get_all_trials(study_id, deepcopy=False):
            self._trial_ids[search, trial.number] = trial._trial_id
            if trial.state.is_finished():
                self.trials[search].append(_run(search, **trial.user_attrs["run"]))
            else:
                self.trials[search].append(Run(search, trial.number, trial.params, trial.user_attrs["seed"]))

    def add(self, run: Run) -> None:
        """Enter a new search trial."""
        space = self.manifest.spaces[run.pair.whole]
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=run.params,
            distributions={key: distribution(space[key]) for key in run.params},
            user_attrs={"seed": run.seed},
        )
        template.datetime_start = datetime.now()
        self._trial_ids[run.pair, run.trial] = self.storage.create_new_trial(self._study_ids[run.pair], template)
        self.trials[run.pair].append(run)

    def finish(self, run: Run, arrays: Arrays | None = None) -> None:
        kept = {key: value for key, value in asdict(run).items() if key != "pair"}
        if run.final:
            if arrays:
                save_arrays(self._path("finals", run), arrays)
            key = f"{run.purpose} {run.trial} {run.repeat}"
            self.storage.set_study_user_attr(self._study_ids[run.pair], key, kept)
            self.finals[run.pair].append(run)
        else:
            trial_id, score = self._trial_ids[run.pair, run.trial], run.outcome.val_score
            self.storage.set_trial_user_attr(trial_id, "run", kept)
            state = _STATES.get(run.outcome.state, TrialState.FAIL)
            self.storage.set_trial_state_values(trial_id, state, None if score is None else [score])
        self._path("checkpoints", run).unlink(missing_ok=True)

    def close(self, search: Pair, closure: SearchResult) -> None:
        self.storage.set_study_user_attr(self._study_ids[search], "closure", asdict(closure))
        self._closures[search] = closure

    def closure(self, search: Pair) -> SearchResult | None:
        """None while the search is going."""
        closure = self._closures.get(search)
        return closure if closure and closure.trials == len(self.trials[search]) else None

    def winner(self, search: Pair) -> Run | None:
        closure = self.closure(search)
        return None if closure is None or closure.winner is None else self.trials[search][closure.winner]

    def after_search(self, search: Pair, purpose: Purpose | None = None) -> list[Run]:
        """The present winner's finished runs, or those of one purpose."""
        best = self.winner(search)
        runs = (
            run for run in self.finals[search] if best and run.trial == best.trial and purpose in (None, run.purpose)
        )
        return sorted(runs, key=lambda run: (run.purpose, run.repeat))

    def runs(self) -> list[Run]:
        return [run for search in self.trials for run in (*self.trials[search], *self.finals[search])]

    def arrays(self, run: Run, *names: str) -> Arrays:
        """The network and test predictions of a complete run that met the test data, or only the arrays named."""
        try:
            return load_arrays(self._path("finals", run), *names)
        except Unreadable as error:
            raise damage.of_record(self.root, self._path("finals", run)) from error

    def keep_leader(self, run: Run, arrays: Arrays) -> None:
        """Keep the last checkpoint of the trial that leads its search, in place of the one before."""
        path = self._path("leaders", run)
        save_arrays(path, arrays)
        for earlier in set(path.parent.glob(f"study{self._study_ids[run.pair]}-*")) - {path}:
            earlier.unlink()

    def keep_checkpoint(self, run: Run, arrays: Arrays) -> None:
        save_arrays(self._path("checkpoints", run), arrays)

    def checkpoint(self, run: Run) -> Arrays | None:
        """Where a run goes on from. Without a readable checkpoint it starts from its seed, which gives the same."""
        path = self._path("checkpoints", run)
        if run.kind == "retest" and not path.exists():
            path = self._path("leaders", self.trials[run.pair][run.trial])
        try:
            return load_arrays(path)
        except Unreadable:
            return None

    def keep_reference(self, task: str, arrays: Arrays) -> None:
        save_arrays(self._reference_path(task), arrays)
        self._references[task] = arrays

    def reference(self, task: str) -> Arrays:
        """What a task's results are compared with; empty until one of its searches has ended."""
        if task not in self._references and any(search.task == task for search in self._closures):
            try:
                self._references[task] = load_arrays(self._reference_path(task))
            except Unreadable as error:
                remedy = "study.launch makes it again from the data"
                raise damage.of_record(self.root, self._reference_path(task), remedy) from error
        return self._references.get(task, {})

    def _reference_path(self, task: str) -> Path:
        return self.root / "tasks" / f"{list(self.manifest.tasks).index(task)}.npz"

    def _path(self, kind: str, run: Run) -> Path:
        """Users' names are kept out of it."""
        ending = f"-{run.purpose}{run.repeat}" if run.final else ""
        return self.root / kind / f"study{self._study_ids[run.pair]}-trial{run.trial}{ending}.npz"


def _run(pair: Pair, outcome: dict[str, Any], **fields: Any) -> Run:
    return Run(pair, outcome=Outcome(**outcome), **fields)
