"""One entry of `models` in a study file: a built-in learner, or the user's own network or estimator."""

import inspect
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from search_spaces.declaration import Hyperparameter, Range, Space
from search_spaces.hyperparameters import declared_for
from study.config import plugins, result_columns, space_entries
from study.config.validation import mapping, within
from trainables.errors import InputError
from trainables.learners import LEARNERS, estimator, source_code
from trainables.learners.estimator import Estimator
from trainables.learners.network.learner import FEATURES, OUTPUTS, Network, PaddedNetwork
from trainables.learners.protocol import Learner
from trainables.learners.training import Params

# A network's constructor may take `weight_decay` for itself. These always belong to our training and inference.
_ALWAYS_OURS = ("learning_rate", "batch_size", "truncate_k", "train_k", "mc_samples", "input_dropout")


@dataclass(frozen=True)
class ModelSpec:
    learner: Learner
    hyperparameters: dict[str, Hyperparameter]  # the declared ones that it has, and its own arguments that are searched
    own_space: Space  # from its entry

    def split(self, params: Params) -> tuple[Params, Params]:
        """Return the hyperparameters of training and inference, and those that the model is built with."""
        of_model = {name: value for name, value in params.items() if self.hyperparameters[name].stage == "model"}
        return {name: value for name, value in params.items() if name not in of_model}, of_model


def parse(folder: Path, kind: str, options: dict[str, Any]) -> ModelSpec:
    """`kind` is the name of a built-in learner, or an import path. `options` is the rest of the entry."""
    if kind in LEARNERS:
        mapping(options, "option", ["name", "space"])
        declared = declared_for(kind, LEARNERS[kind].family)
        return ModelSpec(LEARNERS[kind], declared, space_entries.parse(options.get("space"), declared))
    found = plugins.load(kind, folder)
    if hasattr(found, "fit") and hasattr(found, "get_params"):
        return _estimator(kind, options)
    return _network(kind, found, options)


def _estimator(path: str, options: dict[str, Any]) -> ModelSpec:
    mapping(options, "option", ["name", "space", "arguments"])
    learner = Estimator(path, source_code.fingerprint(path), _fixed_arguments(options))
    try:
        unfitted = learner.unfitted()
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot build it with its arguments: {error}") from error
    estimator.dumps(unfitted)  # This refuses what could not be exported, before any trial is spent on it.
    defaults = {name: value for name, value in unfitted.get_params().items() if name not in learner.arguments}
    return _with_space(learner, {}, defaults, options)


def _network(path: str, cls: Any, options: dict[str, Any]) -> ModelSpec:
    from torch import nn

    mapping(options, "option", ["name", "space", "arguments", "invariant", "padded"])
    if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
        raise InputError("a model must be a subclass of torch.nn.Module, or a scikit-learn estimator")
    invariant, padded = (TypeAdapter(bool).validate_python(options.get(key, False)) for key in ("invariant", "padded"))
    wrapper = PaddedNetwork if padded else Network
    learner = wrapper(path, invariant, code=source_code.fingerprint(path), arguments=_fixed_arguments(options))

    signature = list(inspect.signature(cls).parameters.values())
    if len(signature) < learner.leading_arguments:
        raise InputError(f"it must be built as {learner.constructor}")
    if learner.leading_arguments == 2 and not re.search("out|class|label|target", signature[1].name):
        raise InputError(
            f'its second argument, "{signature[1].name}", does not look like the number of outputs; say where the '
            f"widths go, as in arguments: {{{signature[0].name}: {FEATURES}, classes: {OUTPUTS}}}"
        )
    named = [p for p in signature[learner.leading_arguments :] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in signature):
        with within("arguments"):
            mapping(learner.arguments, "argument", [parameter.name for parameter in named])
    free = {parameter.name: parameter for parameter in named if parameter.name not in learner.arguments}

    declared = declared_for(None, learner.family)
    if "hidden_size" not in free:
        if not padded and "hidden_size" not in learner.arguments:
            raise InputError(
                f"a model is built as {learner.constructor}, and this takes no hidden_size; "
                "if it takes a padded tensor and a mask, set padded: true"
            )
        del declared["hidden_size"]
    defaults = {name: free[name].default for name in free if name not in ("hidden_size", *_ALWAYS_OURS)}
    model = _with_space(learner, declared, defaults, options)
    for name, parameter in free.items():
        given = name in model.hyperparameters and model.hyperparameters[name].stage == "model"
        if parameter.default is parameter.empty and not given:
            raise InputError(f'space needs "{name}", unless arguments gives it')
    return model


def _with_space(
    learner: Learner, declared: dict[str, Hyperparameter], own: dict[str, Any], options: dict[str, Any]
) -> ModelSpec:
    """`own` has the arguments of the user's class that the entry's `space` may name, with their defaults."""
    arguments = {name: Hyperparameter(name, "", "model", (), allowed=None, default=[]) for name in own}
    space = space_entries.parse(options.get("space"), declared | arguments)
    for name, values in space.items():
        if isinstance(values, Range) and isinstance(own.get(name), float):  # From 0 to 1 is then more than two values.
            space[name] = Range(float(values.low), float(values.high), values.log)
    for name in space.keys() & result_columns.RESERVED:
        raise InputError(f'"{name}" is the name of a result; rename it, or give it under arguments')
    return ModelSpec(learner, declared | {name: arguments[name] for name in space if name in arguments}, space)


def _fixed_arguments(options: dict[str, Any]) -> Params:
    """They are saved as JSON, so they are read as JSON would give them back."""
    given = options.get("arguments") or {}
    try:
        return dict(json.loads(json.dumps(dict(given.items()))))
    except (AttributeError, TypeError) as error:
        raise InputError('arguments must be lines of "name: value", with numbers, words and lists as values') from error
