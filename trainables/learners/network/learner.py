"""A torch module as a learner. The driver imports this module, so torch is imported only where it is needed."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from trainables.data import Dataset, Sets, truncation
from trainables.data.preprocessing import Prepared
from trainables.errors import InputError
from trainables.kernels.tuples import MOST_SHIFTS, shifts
from trainables.learners import source_code
from trainables.learners.protocol import Fitted, Learner
from trainables.learners.training import Params, Recipe, Training
from trainables.models import Shape
from trainables.storage import Arrays
from trainables.targets import Target
from trainables.targets.base import Scale

if TYPE_CHECKING:
    from torch import nn

FEATURES, OUTPUTS = "$features", "$outputs"  # These words stand for the data's widths in a padded module's arguments.


@dataclass(frozen=True)
class Network(Learner):
    path: str  # module:Class of a network, as trainables.models describes one
    invariant: bool  # Its output is the same in every order, by construction.
    samples_tuples: bool = False  # It is invariant only while a set has few tuples of `arity` elements.
    code: str = ""  # the fingerprint of a user's own network's source
    arguments: Params = field(default_factory=dict)  # fixed arguments from the study file

    family = "network"
    has_epochs = uses_gpu = True
    constructor = "Class(shape, hidden_size=..., ...)"

    @property
    def leading_arguments(self) -> int:
        """The number of positional arguments that we give to the constructor."""
        return 1

    def build(self, shape: Shape, **model_params: Any) -> "nn.Module":
        return self._module_class()(shape, **self.arguments, **model_params).float()

    def start(self, task: Prepared, recipe: Recipe) -> Training:
        from trainables import gpu
        from trainables.learners.network.loop import NetworkTraining

        is_random = self.is_random(task.data.sets, recipe.params | recipe.model_params)
        return NetworkTraining(self.build, is_random, task, recipe, gpu.best_device())

    def load(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        from trainables.learners.network.fitted import FittedNetwork

        source_code.warn_if_edited(self.path, self.code)
        return FittedNetwork(self.build, lambda sets: self.is_random(sets, params), arrays, params, target, scale)

    def refusal(self, data: Dataset) -> str | None:
        """A user's own class may have a static method `refuses`. Every built-in network takes all tasks."""
        if source_code.is_ours(self.path):
            return None
        refuses = getattr(self._module_class(), "refuses", None)
        return refuses(data.sets) if refuses else None

    def is_random(self, sets: Sets, params: Params) -> bool:
        if sets.kept(truncation(params["truncate_k"])) < sets.max_size:
            return True
        largest = max(1 if sets.ordered else sets.max_size, sets.max_members)
        if self.samples_tuples:
            return shifts(largest, params.get("arity", 3)) > MOST_SHIFTS
        return not self.invariant and largest > 1

    def _module_class(self) -> Any:
        from torch import nn

        found = source_code.resolve(self.path)
        if not (isinstance(found, type) and issubclass(found, nn.Module)):
            raise InputError(f"{self.path} is not a torch.nn.Module")
        return found


@dataclass(frozen=True)
class PaddedNetwork(Network):
    """A user's module that takes a padded tensor and a mask. `trainables.models.padded` says how it is called."""

    family = "padded"
    constructor = f"Class(features, outputs, ...), unless its arguments name {FEATURES} or {OUTPUTS}"

    @property
    def leading_arguments(self) -> int:
        names_widths = _filled_in(self.arguments, {FEATURES: 0, OUTPUTS: 0}) != self.arguments
        return 0 if names_widths else 2

    def build(self, shape: Shape, **model_params: Any) -> "nn.Module":
        from trainables.models.padded import Padded

        def build_module(features: int) -> "nn.Module":
            arguments = _filled_in(self.arguments, {FEATURES: features, OUTPUTS: shape.outputs})
            widths = (features, shape.outputs)[: self.leading_arguments]
            return self._module_class()(*widths, **arguments, **model_params)

        return Padded(shape, build_module).float()


def _filled_in(value: Any, widths: dict[str, int]) -> Any:
    if isinstance(value, dict):
        return {key: _filled_in(inner, widths) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled_in(inner, widths) for inner in value]
    return widths.get(value, value)
