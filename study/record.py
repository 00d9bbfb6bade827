"""The record, a study's one source of truth: an Optuna study per pair in optuna.db, and the final runs' arrays.

A trial is entered with its hyperparameters before it starts, and counts as finished only once its state says
so. A final run counts only once its attribute is on the pair's study. Each of those is one transaction, and the
last write of its kind, so a kill at any moment leaves a record from which the study goes on.
"""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState

from study import folder
from study.plan import Pair, Plan
from study.runs import Run
from study.sampling import distribution
from trainables.files import building
from trainables.metrics import METRICS
from trainables.results import Outcome

DATABASE, CHECKPOINTS = "optuna.db", "checkpoints"
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}  # all others are FAIL


class Record:
    def __init__(self, root: Path, plan: Plan) -> None:
        self.root, self.plan = root, plan
        if not (root / DATABASE).exists():  # its tables are not made in one transaction
            with building(root / DATABASE) as partial:
                optuna.storages.RDBStorage(folder.sqlite_url(partial)).engine.dispose()
        url = folder.sqlite_url(root / DATABASE)
        self.storage = optuna.storages.RDBStorage(url, engine_kwargs={"connect_args": {"timeout": 60}})
        self.trials: dict[Pair, list[Run]] = {}
        self.finals: dict[Pair, list[Run]] = {}  # finished ones only, of every winner that the pair has had
        self._study_ids: dict[Pair, int] = {}
        self._trial_ids: dict[tuple[Pair, int], int] = {}
        for pair in plan.spaces:
            self._load(pair)

    def _load(self, pair: Pair) -> None:
        maximize = METRICS[self.plan.datasets[pair.task].metric].sign > 0
        direction = StudyDirection.MAXIMIZE if maximize else StudyDirection.MINIMIZE
        study = optuna.create_study(
            storage=self.storage, study_name=str(pair), direction=direction, load_if_exists=True
        )
        self._study_ids[pair] = self.storage.get_study_id_from_name(str(pair))
        self.finals[pair] = [_run(pair, **kept) for key, kept in study.user_attrs.items() if key.startswith("final ")]
        self.trials[pair] = []
        for trial in study.get_trials(deepcopy=False):
            self._trial_ids[pair, trial.number] = trial._trial_id
            if trial.state.is_finished():
                self.trials[pair].append(_run(pair, **trial.user_attrs["run"]))
            else:
                self.trials[pair].append(Run(pair, trial.number, trial.params, trial.user_attrs["seed"]))

    def add(self, run: Run) -> None:
        """Enter a new search trial."""
        space = self.plan.spaces[run.pair]
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=run.params,
            distributions={key: distribution(space[key]) for key in run.params},
            user_attrs={"seed": run.seed},
        )
        template.datetime_start = datetime.now()
        self._trial_ids[run.pair, run.trial] = self.storage.create_new_trial(self._study_ids[run.pair], template)
        self.trials[run.pair].append(run)

    def finish(self, run: Run, arrays: dict[str, np.ndarray] | None = None) -> None:
        kept = {key: value for key, value in asdict(run).items() if key != "pair"}
        if run.final:
            if arrays:
                self.checkpoint(run).parent.mkdir(exist_ok=True)
                with building(self.checkpoint(run)) as partial, partial.open("wb") as file:
                    np.savez(file, allow_pickle=False, **arrays)
            self.storage.set_study_user_attr(self._study_ids[run.pair], f"final {run.trial} {run.repeat}", kept)
            self.finals[run.pair].append(run)
            return
        trial_id, score = self._trial_ids[run.pair, run.trial], run.outcome.val_score
        self.storage.set_trial_user_attr(trial_id, "run", kept)
        state = _STATES.get(run.outcome.state, TrialState.FAIL)
        self.storage.set_trial_state_values(trial_id, state, None if score is None else [score])

    def checkpoint(self, run: Run) -> Path:
        """Where a final run's weights and test predictions lie. Users' names are kept out of paths."""
        return self.root / CHECKPOINTS / f"study{self._study_ids[run.pair]}-trial{run.trial}-final{run.repeat}.npz"

    def runs(self) -> list[Run]:
        return [run for pair in self.trials for run in (*self.trials[pair], *self.finals[pair])]


def _run(pair: Pair, outcome: dict[str, Any], **fields: Any) -> Run:
    return Run(pair, outcome=Outcome(**outcome), **fields)
