"""An exported model: one .npz file of JSON and arrays, with no code and no pickle. This does not import torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from trainables.data import Kind, Params
from trainables.data.schema import Schema
from trainables.errors import require_format
from trainables.models import MODELS, Model
from trainables.storage import Arrays, Unreadable, as_array, from_array, load_arrays, prefixed, save_arrays, under

FORMAT = 2


@dataclass(frozen=True)
class Target:
    """What a task predicts, and from what."""

    schema: Schema
    ordered: bool
    kind: Kind
    classes: tuple[str, ...]
    metric: str
    format1: bool = False  # the study began in format 1, and keeps that format's rules of scoring and choosing

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Target":
        schema, classes = Schema.from_json(content["schema"]), tuple(content["classes"])
        format1 = content.get("format1", True)  # format 1 itself has no such key
        return cls(schema, content["ordered"], content["kind"], classes, content["metric"], format1)


@dataclass(frozen=True)
class Candidate:
    """All that the choice among a task's models rests on. None of it has seen test data."""

    score: float
    cost: float
    error: float = 0.0  # the score's standard error
    invariant: bool = True


@dataclass(frozen=True)
class Header:
    task: str
    model: str  # its name in the study
    architecture: str | Model  # a key of MODELS, or a user's own
    target: Target
    candidate: Candidate
    test_score: float | None  # of these very networks, each on its own fold's test examples; format 1 has none
    params: list[Params]  # of each network; their predictions are averaged
    runs: list[str]  # the names of the runs that trained them

    @property
    def built_from(self) -> Model:
        return MODELS[self.architecture] if isinstance(self.architecture, str) else self.architecture


def write(path: Path, header: Header, networks: list[Arrays]) -> None:
    arrays = {name: array for i, network in enumerate(networks) for name, array in prefixed(str(i), network).items()}
    save_arrays(path, {"header": as_array({"format": FORMAT, **asdict(header)}), **arrays})


def read_header(path: Path) -> Header:
    try:
        content = from_array(load_arrays(path, "header")["header"])
        version = content.pop("format")
    except (Unreadable, ValueError, KeyError, TypeError) as error:
        raise Unreadable(f"{path} is not an exported model, or is damaged") from error
    require_format(path, version, FORMAT)
    if not isinstance(content["architecture"], str):
        content["architecture"] = Model(**content["architecture"])
    if version == 1:
        content |= {"candidate": {"score": content.pop("val_score"), "cost": content.pop("cost")}, "test_score": None}
    return Header(
        **content | {"target": Target.from_json(content["target"]), "candidate": Candidate(**content["candidate"])}
    )


def read_networks(path: Path, header: Header) -> list[Arrays]:
    arrays = load_arrays(path)
    return [under(str(i), arrays) for i in range(len(header.params))]
