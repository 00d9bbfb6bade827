"""The catalogue of models. Importing it does not import torch."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from trainables.data import Sets


@dataclass(frozen=True)
class Shape:
    """All that a model is told of its task."""

    vocabularies: tuple[int, ...]  # the number of codes in each token column
    reals: int
    outputs: int
    typical_elements: float  # the mean number of elements in a training example, after truncation


@dataclass(frozen=True)
class Model:
    path: str  # an nn.Module built as cls(shape, **hyperparameters) that maps a Batch to [examples, outputs]
    invariant: bool  # its output is the same in every order, by construction

    def build(self, shape: Shape, **hyperparameters: Any) -> Any:
        return pkgutil.resolve_name(self.path)(shape, **hyperparameters)

    def is_random(self, sets: Sets, truncate_k: int | None) -> bool:
        """Whether two passes over the same example can differ, so that averaging passes changes the output."""
        truncates = truncate_k is not None and truncate_k < sets.max_size
        return truncates or (not self.invariant and max(sets.max_size, sets.max_members) > 1)


MODELS = {
    "deepsets": Model("trainables.models.deepsets:DeepSets", invariant=True),
    "mi_cnn": Model("trainables.models.mi_cnn:MICNN", invariant=True),
    "j_lstm": Model("trainables.models.j_lstm:JLSTM", invariant=False),
    "h_lstm": Model("trainables.models.h_lstm:HLSTM", invariant=False),
    "hats": Model("trainables.models.hats:HATS", invariant=False),
}
