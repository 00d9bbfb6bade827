"""Reading and writing the record: an Optuna study for each search in optuna.db, arrays beside it, and the manifest.

A kill at any moment leaves a record from which the study goes on. A trial is entered with its hyperparameters before
it starts, and counts as finished only once its state says so. A winner, or a run after the search, counts only once
its attribute is on the Optuna study. A pair's result counts only once the manifest lists it. Each of those is one
transaction or one rename, and comes after all that it refers to.
"""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState

from search_spaces.hyperparameters import HYPERPARAMETERS
from study.config.plan import Pair, Plan
from study.record import damage, folder, format1, growth
from study.record.distributions import distribution
from study.record.folder import DATABASE
from study.record.manifest import Manifest, ResultEntry
from study.record.runs import FinishedSearch, MemberKeys, Origin, Purpose, Run
from trainables.errors import InputError
from trainables.learners.training import Outcome, Params
from trainables.storage import Arrays, Unreadable, building, load_arrays, save_arrays
from trainables.targets.metrics import METRICS

optuna.logging.set_verbosity(optuna.logging.ERROR)

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}  # All others are FAIL.
_SEARCH_RESULT = "closure"  # This is the name that its attribute has in existing folders.
_NEUTRAL = {declared.name: declared.neutral for declared in HYPERPARAMETERS}


@dataclass(frozen=True)
class SearchResult:
    """How a search ended. It holds until the search gets more trials."""

    trials: int
    winner: int | None
    minutes: float | None  # the time budget, if that may have cut it short


class Record:
    def __init__(self, root: Path, plan: Plan | None = None) -> None:
        """Open a folder's record to read it. A launch also gives its plan, which the record then grows to hold."""
        self.root, self.manifest = root, folder.read_manifest(root)
        self.trials: dict[Pair, list[Run]] = {}  # by search
        self.retrainings: dict[Pair, list[Run]] = {}  # the finished runs after each search, of every winner it has had
        self._search_results: dict[Pair, SearchResult] = {}
        self._study_ids: dict[Pair, int] = {}
        self._trial_ids: dict[tuple[Pair, int], int] = {}
        self._references: dict[str, Arrays] = {}

        path = root / DATABASE
        if not any((root / name).exists() for name in (DATABASE, "finals", "tasks", "trials.csv")):
            if not plan:
                raise InputError(f"{root} has no {DATABASE} yet; study.launch makes it in its first seconds")
            with building(path) as partial:  # Its tables are not made in one transaction.
                storage = optuna.storages.RDBStorage(folder.sqlite_url(partial))
                _create_studies(storage, self.manifest)
                storage.engine.dispose()
        elif not damage.is_sound_database(path, "studies"):
            raise damage.record_error(root, path)
        waiting = {"connect_args": {"timeout": 60}}
        self.storage = optuna.storages.RDBStorage(folder.sqlite_url(path), engine_kwargs=waiting)
        try:
            self._load_searches()
            if self.manifest.results is None:
                self.manifest = replace(self.manifest, results=self._format1_results())
            for pair in self.manifest.spaces:
                self.result(pair)  # This raises if the database lacks a run that the manifest lists.
        except (KeyError, IndexError) as error:  # The database is older than the manifest.
            raise damage.record_error(root, path) from error
        if plan:
            self.manifest = growth.extended_manifest(self.manifest, plan)
            _create_studies(self.storage, self.manifest)
            self._load_searches()
            folder.write_manifest(root, self.manifest)

    # Runs

    def runs(self) -> list[Run]:
        return [run for search in self.trials for run in (*self.trials[search], *self.retrainings[search])]

    def add_trial(self, search: Pair, params: Params, seed: int, members: MemberKeys, origin: Origin | None) -> Run:
        """Enter the next trial of a search."""
        space = self.manifest.spaces[search.without_fold]
        begun: dict[str, Any] = {"seed": seed, "members": members, "origin": origin}
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=params,
            distributions={key: distribution(space[key]) for key in params},
            user_attrs=begun,
        )
        template.datetime_start = datetime.now()
        run = self._run(search, trial=len(self.trials[search]), params=params, **begun)
        self._trial_ids[search, run.trial] = self.storage.create_new_trial(self._study_ids[search], template)
        self.trials[search].append(run)
        return run

    def finish(self, run: Run, arrays: Arrays | None = None) -> None:
        kept = {key: value for key, value in asdict(run).items() if key not in ("pair", "implied")}
        if run.is_trial:
            trial_id, score = self._trial_ids[run.pair, run.trial], run.outcome.val_score
            self.storage.set_trial_user_attr(trial_id, "run", kept)
            state = _STATES.get(run.outcome.state, TrialState.FAIL)
            self.storage.set_trial_state_values(trial_id, state, None if score is None else [score])
        else:
            if arrays:
                save_arrays(self._path("finals", run), arrays)
            key = f"{run.purpose} {run.trial} {run.repeat}"
            self.storage.set_study_user_attr(self._study_ids[run.pair], key, kept)
            self.retrainings[run.pair].append(run)
        self._path("checkpoints", run).unlink(missing_ok=True)
        if not run.is_trial and run.seed == (trial := self.trials[run.pair][run.trial]).seed:
            self._path("leaders", trial).unlink(missing_ok=True)  # The trial's own model is now among the finals.

    # Searches as they stand now

    def end_search(self, search: Pair, result: SearchResult) -> None:
        self.storage.set_study_user_attr(self._study_ids[search], _SEARCH_RESULT, asdict(result))
        self._search_results[search] = result

    def search_result(self, search: Pair) -> SearchResult | None:
        """Return how the search ended, or None while it is going."""
        result = self._search_results.get(search)
        return result if result and result.trials == len(self.trials[search]) else None

    def winner(self, search: Pair) -> Run | None:
        result = self.search_result(search)
        return None if result is None or result.winner is None else self.trials[search][result.winner]

    def winner_runs(self, search: Pair) -> list[Run]:
        """Return the finished runs of the present winner."""
        winner = self.winner(search)
        runs = (run for run in self.retrainings[search] if winner and run.trial == winner.trial)
        return sorted(runs, key=lambda run: (run.purpose, run.repeat))

    # Finished results, which are all that the outputs show

    def publish(self, pair: Pair, entries: tuple[ResultEntry, ...]) -> None:
        """Make these runs the pair's result, in place of any earlier one."""
        self.manifest = replace(self.manifest, results={**(self.manifest.results or {}), pair: entries})
        folder.write_manifest(self.root, self.manifest)

    def result(self, pair: Pair) -> list[FinishedSearch]:
        """Return the pair's last finished result, fold by fold. It is empty if the pair has never finished."""
        found = []
        for search, entry in zip(
            self.manifest.searches(pair), (self.manifest.results or {}).get(pair, ()), strict=False
        ):
            runs = {(run.purpose, run.repeat): run for run in self.retrainings[search] if run.trial == entry.winner}
            winner = None if entry.winner is None else self.trials[search][entry.winner]
            found.append(FinishedSearch(entry.trials, winner, [runs[key] for key in entry.runs]))
        return found

    # Arrays

    def arrays(self, run: Run, *names: str) -> Arrays:
        """Return the model and test predictions of a complete run that met the test data, or only the arrays named."""
        try:
            return load_arrays(self._path("finals", run), *names)
        except Unreadable as error:
            raise damage.record_error(self.root, self._path("finals", run)) from error

    def keep_leader(self, run: Run, arrays: Arrays) -> None:
        """Keep the last checkpoint of the trial that leads its search, in place of the previous leader's."""
        path = self._path("leaders", run)
        save_arrays(path, arrays)
        for earlier in set(path.parent.glob(f"study{self._study_ids[run.pair]}-*")) - {path}:
            earlier.unlink()

    def keep_checkpoint(self, run: Run, arrays: Arrays) -> None:
        save_arrays(self._path("checkpoints", run), arrays)

    def checkpoint(self, run: Run) -> Arrays | None:
        """Return where a run goes on from. Without a readable checkpoint it starts anew, to the same result."""
        path = self._path("checkpoints", run)
        trial = self.trials[run.pair][run.trial]
        if not run.is_trial and run.seed == trial.seed and not path.exists():  # It is that trial's own model.
            path = self._path("leaders", trial)
        try:
            return load_arrays(path)
        except Unreadable:
            return None

    def keep_reference(self, task: str, arrays: Arrays) -> None:
        save_arrays(self._reference_path(task), arrays)
        self._references[task] = arrays

    def reference(self, task: str) -> Arrays:
        """Return what `study.record.reference` made for a task. It is empty until one of its searches has ended."""
        if task not in self._references and any(search.task == task for search in self._search_results):
            try:
                self._references[task] = load_arrays(self._reference_path(task))
            except Unreadable as error:
                remedy = "study.launch makes it again from the data, if the study file lists its task"
                raise damage.record_error(self.root, self._reference_path(task), remedy) from error
        return self._references.get(task, {})

    def _reference_path(self, task: str) -> Path:
        return self.root / "tasks" / f"{list(self.manifest.tasks).index(task)}.npz"

    def _path(self, kind: str, run: Run) -> Path:
        """A path holds numbers only, since the user's names may not suit a file system."""
        ending = "" if run.is_trial else f"-{run.purpose}{run.repeat}"
        return self.root / kind / f"study{self._study_ids[run.pair]}-trial{run.trial}{ending}.npz"

    # Loading

    def _load_searches(self) -> None:
        for pair in self.manifest.spaces:
            for search in self.manifest.searches(pair):
                if search not in self.trials:
                    self._load(search)

    def _load(self, search: Pair) -> None:
        study_id = self._study_ids[search] = self.storage.get_study_id_from_name(str(search))
        attributes = self.storage.get_study_user_attrs(study_id)
        kept_runs = (kept for key, kept in attributes.items() if key.split()[0] in get_args(Purpose))
        self.retrainings[search] = [self._run(search, **kept) for kept in kept_runs]
        if _SEARCH_RESULT in attributes:
            self._search_results[search] = SearchResult(**attributes[_SEARCH_RESULT])
        self.trials[search] = []
        for trial in self.storage.get_all_trials(study_id, deepcopy=False):
            self._trial_ids[search, trial.number] = trial._trial_id
            begun = {name: value for name, value in trial.user_attrs.items() if name in ("seed", "members", "origin")}
            kept = {"trial": trial.number, "params": trial.params, **begun}
            self.trials[search].append(
                self._run(search, **trial.user_attrs["run"] if trial.state.is_finished() else kept)
            )

    def _run(self, search: Pair, params: Params, outcome: dict[str, Any] | None = None, **fields: Any) -> Run:
        implied = {name: _NEUTRAL[name] for name in self.manifest.spaces[search.without_fold] if name not in params}
        # Format 1 did not say whether a run was invariant, but searched mc_samples only where it was not.
        known: dict[str, Any] = {"invariant": "mc_samples" not in params} | (outcome or {})
        return Run(search, params=params, implied=implied, outcome=Outcome(**known), **fields)

    def _format1_results(self) -> dict[Pair, tuple[ResultEntry, ...]]:
        results, seeds = {}, self.manifest.budget.seeds
        for pair in self.manifest.spaces:
            searches = self.manifest.searches(pair)
            ended = ((search, result) for search in searches if (result := self._search_results.get(search)))
            entries = (format1.result_entry(r.trials, r.winner, self.retrainings[s], seeds) for s, r in ended)
            if len(finished := tuple(filter(None, entries))) == len(searches):
                results[pair] = finished
        return results


def _create_studies(storage: optuna.storages.RDBStorage, manifest: Manifest) -> None:
    """Create an Optuna study for each search that has none yet."""
    existing = {study.study_name for study in storage.get_all_studies()}
    for pair in manifest.spaces:
        maximize = METRICS[manifest.metric(pair.task)].sign > 0
        for search in manifest.searches(pair):
            if str(search) not in existing:
                storage.create_new_study(
                    [StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE], str(search)
                )
