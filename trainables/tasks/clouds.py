"""Scenes of ten point clouds (HATS, section 5.4). Scenes name their shapes, and no shape is in two splits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from trainables.data import Dataset, Sets
from trainables.errors import InputError
from trainables.tasks import modelnet
from trainables.tasks.common import require_between

CLOUDS = 10
VALIDATING = 5  # one in so many of each class's training shapes


@dataclass(frozen=True)
class Scenes(ABC):
    shapes: modelnet.Collection = "modelnet10"
    path: Path | None = None  # other shapes, in place of those
    points: int = modelnet.MOST_POINTS  # at most, in each cloud
    examples: int = 2000  # for training and for testing; half as many for validation
    classes: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        require_between("points", self.points, 1, modelnet.MOST_POINTS)
        require_between("examples", self.examples, 10, 1_000_000)

    @abstractmethod
    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Ten of the shapes, which are given class by class."""

    def load(self, rng: np.random.Generator) -> Dataset:
        path = self.path or modelnet.find(self.shapes)
        shapes = modelnet.read(path)
        split = 2 * shapes.is_test
        for label in np.unique(shapes.labels):
            split[rng.permutation(np.flatnonzero((shapes.labels == label) & ~shapes.is_test))[1::VALIDATING]] = 1

        counts, scenes = (self.examples, self.examples // 2, self.examples), []
        for i, name in enumerate(["training", "validation", "test"]):
            labels = np.unique(shapes.labels[split == i])
            if len(labels) < 2:
                raise InputError(f"{path}: scenes need {name} shapes of two classes or more, and it has {len(labels)}")
            by_class = [np.flatnonzero((shapes.labels == label) & (split == i)) for label in labels]
            scenes += [self.scene(by_class, rng) for _ in range(counts[i])]

        members, clouds = np.array(scenes), shapes.points[:, : self.points]
        sets = Sets(
            tokens=np.empty((clouds[..., 0].size, 0), np.int64),
            reals=clouds.reshape(-1, clouds.shape[2]),
            member_offsets=np.arange(len(clouds) + 1) * clouds.shape[1],
            members=members.ravel(),
            example_offsets=np.arange(len(members) + 1) * CLOUDS,
        )
        other_classes = np.count_nonzero(np.diff(np.sort(shapes.labels[members])), axis=1).astype(np.float64)
        train, validation, test = np.split(np.arange(len(members)), np.cumsum(counts)[:2])
        return Dataset(sets, other_classes, "classes", "accuracy", train, validation, test, self.classes)


def _some(shapes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(shapes, count, replace=len(shapes) < count)


class CloudAnomaly(Scenes):
    """Nine clouds are of one class. In half of the scenes the tenth is of another."""

    classes = ("no anomaly", "anomaly")

    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        usual, other = rng.choice(len(by_class), 2, replace=False)
        odd = int(rng.integers(2))
        return np.concatenate([_some(by_class[usual], CLOUDS - odd, rng), _some(by_class[other], odd, rng)])


class CloudLabelCount(Scenes):
    """Ten clouds at random; the class is the number of kinds of object among them."""

    classes = tuple(str(count) for count in range(1, CLOUDS + 1))

    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return _some(np.concatenate(by_class), CLOUDS, rng)
