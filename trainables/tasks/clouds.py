"""Tasks on scenes of ten point clouds (HATS, section 5.4).

Scenes refer to their shapes by index, and no shape is in two splits.
"""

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
VALIDATION_STRIDE = 5  # every fifth training shape of each class is used for validation


@dataclass(frozen=True)
class Scenes(ABC):
    shapes: modelnet.Collection = "modelnet10"
    path: Path | None = None  # a file or folder of shapes to use instead of `shapes`
    points: int = modelnet.MOST_POINTS  # the most points in each cloud
    examples: int = 2000  # for training and for testing; half as many for validation
    classes: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        require_between("points", self.points, 1, modelnet.MOST_POINTS)
        require_between("examples", self.examples, 10, 1_000_000)

    @abstractmethod
    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Draw the ten shapes of one scene. `by_class` holds the indices of the available shapes of each class."""

    def load(self, rng: np.random.Generator) -> Dataset:
        path = self.path or modelnet.find(self.shapes)
        shapes = modelnet.read(path)
        split = 2 * shapes.is_test  # 0 is training, 1 is validation and 2 is test
        for label in np.unique(shapes.labels):
            split[rng.permutation(np.flatnonzero((shapes.labels == label) & ~shapes.is_test))[1::VALIDATION_STRIDE]] = 1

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
        # The target of both tasks is the number of classes in the scene, minus one.
        other_classes = np.count_nonzero(np.diff(np.sort(shapes.labels[members])), axis=1).astype(np.float64)
        train, validation, test = np.split(np.arange(len(members)), np.cumsum(counts)[:2])
        return Dataset(sets, other_classes, "classes", "accuracy", train, validation, test, self.classes)


def _sample(shapes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` of the shapes, with replacement only if there are too few."""
    return rng.choice(shapes, count, replace=len(shapes) < count)


class CloudAnomaly(Scenes):
    """Nine clouds are of one class. In half of the scenes the tenth is of another."""

    classes = ("no anomaly", "anomaly")

    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        usual, other = rng.choice(len(by_class), 2, replace=False)
        anomalies = int(rng.integers(2))
        return np.concatenate(
            [_sample(by_class[usual], CLOUDS - anomalies, rng), _sample(by_class[other], anomalies, rng)]
        )


class CloudLabelCount(Scenes):
    """The ten clouds are drawn at random. The class is the number of kinds of object among them."""

    classes = tuple(str(count) for count in range(1, CLOUDS + 1))

    def scene(self, by_class: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return _sample(np.concatenate(by_class), CLOUDS, rng)
