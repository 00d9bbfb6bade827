"""Which runs an ensemble combines: the tested runs of the other models in its task and fold.

An ensemble's trial names its members when it begins. When those change, as a study grows, it gets a further trial.
"""

from study.config.plan import Pair, Plan
from study.record.runs import MemberKeys, Run, complete
from study.record.store import Record
from trainables import learners
from trainables.learners.training import Member


def searches_to_combine(plan: Plan, ensemble: Pair) -> list[Pair]:
    return [ensemble._replace(model=model) for model in plan.combinable_models(ensemble.task)]


def current(plan: Plan, record: Record, ensemble: Pair, seeds: int) -> MemberKeys:
    """A member is its final runs, or its retest if there was need of one. A model that failed is left out."""
    found = {}
    for search in searches_to_combine(plan, ensemble):
        runs = [run for run in complete(record.winner_runs(search)) if (run.repeat or 0) < seeds]
        if chosen := [run for run in runs if run.purpose == "retest"] or runs:
            found[search.model] = [run.name for run in chosen]
    return found


def of_run(record: Record, run: Run) -> tuple[Member, ...]:
    """Each of an ensemble's seeds takes that seed of every member."""
    members = []
    for model, names in run.members.items():
        name = names[(run.repeat or 0) % len(names)]
        member = next(other for other in record.retrainings[run.pair._replace(model=model)] if other.name == name)
        learner = learners.to_json(record.manifest.models[model])
        members.append(Member(model, learner, member.settings, record.arrays(member), member.outcome))
    return tuple(members)
