"""The catalogue of models. Importing it does not import torch."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from trainables.data import Params, Sets, truncation
from trainables.kernels.tuples import MOST_SHIFTS, shifts


@dataclass(frozen=True)
class Shape:
    """All that a model is told of its task. Sizes are those of the training examples, after truncation."""

    vocabularies: tuple[int, ...]  # the number of codes in each token column
    reals: int
    outputs: int
    typical_elements: float  # the mean number in an example
    typical_members: float
    largest_set: int  # elements in a member set
    most_members: int

    @property
    def typical_size(self) -> float:
        """The mean number of elements in a member set."""
        return self.typical_elements / max(self.typical_members, 1)


@dataclass(frozen=True)
class Model:
    path: str  # an nn.Module built as cls(shape, **hyperparameters) that maps a Batch to [examples, outputs]
    invariant: bool  # its output is the same in every order, by construction
    samples_tuples: bool = False  # and so is invariant only while a set has few tuples of `arity` elements
    code: str = ""  # the fingerprint of a user's own model's source

    def build(self, shape: Shape, **hyperparameters: Any) -> Any:
        return pkgutil.resolve_name(self.path)(shape, **hyperparameters)

    def is_random(self, sets: Sets, params: Params) -> bool:
        """Whether two passes over the same example can differ, so that averaging passes changes the output."""
        if sets.kept(truncation(params["truncate_k"])) < sets.max_size:
            return True
        largest = max(1 if sets.ordered else sets.max_size, sets.max_members)
        if self.samples_tuples:
            return shifts(largest, params.get("arity", 3)) > MOST_SHIFTS
        return not self.invariant and largest > 1


MODELS = {
    "deepsets": Model("trainables.models.deepsets:DeepSets", invariant=True),
    "mi_cnn": Model("trainables.models.mi_cnn:MICNN", invariant=True),
    "j_lstm": Model("trainables.models.j_lstm:JLSTM", invariant=False),
    "h_lstm": Model("trainables.models.h_lstm:HLSTM", invariant=False),
    "hats": Model("trainables.models.hats:HATS", invariant=False),
    "elman": Model("trainables.models.elman:Elman", invariant=False),
    "williams_zipser": Model("trainables.models.williams_zipser:WilliamsZipser", invariant=False),
    "lstm97": Model("trainables.models.lstm97:LSTM97", invariant=False),
    "janossy": Model("trainables.models.janossy:Janossy", invariant=True, samples_tuples=True),
    "set_transformer": Model("trainables.models.set_transformer:SetTransformer", invariant=True),
    "symmetric": Model("trainables.models.symmetric:Symmetric", invariant=True),
}
