"""The file of an exported model: one .npz of JSON and arrays, with no code and no pickle. This imports no torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from trainables import learners
from trainables.data.schema import Schema
from trainables.errors import require_format
from trainables.learners.protocol import Learner
from trainables.learners.training import Params
from trainables.storage import Arrays, Unreadable, as_array, from_array, load_arrays, prefixed, save_arrays, under
from trainables.targets import TARGETS, Target
from trainables.targets.base import Part

FORMAT = 2


@dataclass(frozen=True)
class Signature:
    """What a task's models take, and what they predict."""

    schema: Schema
    ordered: bool
    target: Target

    def to_json(self) -> dict[str, Any]:
        return {"schema": asdict(self.schema), "ordered": self.ordered, "kind": self.target.kind, **asdict(self.target)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Signature":
        format1 = content.get("format1", True)  # Format 1 itself has no such key.
        parts = tuple(Part(name, tuple(classes)) for name, classes in content.get("parts", ()))
        target = TARGETS[content["kind"]](content["metric"], tuple(content["classes"]), format1, parts)
        return cls(Schema.from_json(content["schema"]), content["ordered"], target)


@dataclass(frozen=True)
class Candidate:
    """All that the choice among a task's models rests on. None of it has seen test data."""

    score: float
    cost: float
    error: float = 0.0  # the score's standard error
    invariant: bool = True
    loss: float | None = None  # Under inner cross-validation this decides, and `error` is its standard error.
    combines: bool = False  # It is an ensemble.
    one_member: bool = False  # That ensemble has kept a single model, and so adds nothing to it.


@dataclass(frozen=True)
class Header:
    """The file holds one fitted model for each fold, and their predictions are averaged."""

    task: str
    model: str  # its name in the study
    learner: Learner
    signature: Signature
    candidate: Candidate
    test_score: float | None  # of these very models, each on its own fold's test examples; format 1 has none
    params: list[Params]  # of each fold's model
    runs: list[str]  # the names of the runs that trained them
    result: str = ""  # the digest of the study's result that it was exported from


def write(path: Path, header: Header, models: list[Arrays]) -> None:
    content = {name: getattr(header, name) for name in ("task", "model", "test_score", "params", "runs", "result")}
    content |= {"architecture": learners.to_json(header.learner), "target": header.signature.to_json()}
    arrays = {"header": as_array({"format": FORMAT, "candidate": asdict(header.candidate), **content})}
    for number, model in enumerate(models):
        arrays |= prefixed(str(number), model)
    save_arrays(path, arrays)


def read_header(path: Path) -> Header:
    try:
        content = from_array(load_arrays(path, "header")["header"])
        version = content.pop("format")
    except (Unreadable, ValueError, KeyError, TypeError) as error:
        raise Unreadable(f"{path} is not an exported model, or is damaged") from error
    require_format(path, version, FORMAT)
    if version == 1:
        content |= {"candidate": {"score": content.pop("val_score"), "cost": content.pop("cost")}, "test_score": None}
    return Header(
        learner=learners.from_json(content.pop("architecture")),
        signature=Signature.from_json(content.pop("target")),
        candidate=Candidate(**content.pop("candidate")),
        **content,
    )


def read_models(path: Path, header: Header) -> list[Arrays]:
    arrays = load_arrays(path)
    return [under(str(number), arrays) for number in range(len(header.params))]
