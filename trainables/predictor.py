"""Predicting with an exported model. An example's answer depends on its content alone."""

import os
import pkgutil
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from trainables.data import Dataset, Params, Sets, own_params, truncation
from trainables.data.preprocessing import Prepared, Preprocessing
from trainables.data.schema import PLAIN_NUMBER, Dialect, Schema, key
from trainables.errors import InputError, InputWarning
from trainables.kernels.keys import KEYS
from trainables.learners import bundle, source_code
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import Sampler
from trainables.models import Model, Shape
from trainables.readers import encoding, sources
from trainables.readers.text_table import FILE, FOLDER, RECORD
from trainables.storage import Arrays, from_array, under
from trainables.targets.metrics import answers

Given = pd.DataFrame | str | os.PathLike[str]
SPREAD_PASSES = 8  # behind permutation_std
ROUNDING = 1e-5  # a smaller spread, in standard deviations of the target or in probability, is float32's own


class Predictor:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.header = bundle.read_header(Path(path))
        networks = zip(self.header.params, bundle.read_networks(Path(path), self.header), strict=True)
        self._networks = [_Network(self.header.built_from, params, arrays) for params, arrays in networks]
        chosen = [network.thresholds for network in self._networks if network.thresholds is not None]
        self._thresholds = np.mean(chosen, 0) if chosen else None
        self._schema = _with_spans(self.header.target.schema, self._networks[0].scaling)
        model = self.header.built_from
        if model.code and source_code.fingerprint(model.path) not in ("", model.code):
            change = f"the code of {model.path} was edited after this model was trained"
            warnings.warn(f"{change}, so its predictions may differ from the study's", InputWarning, stacklevel=2)

    def predict(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """A row per example, in the order of their names. `attrs["unused"]` lists the columns that had no part.

        `targets` is needed where the study took the example, the member or attributes from such a file.
        `dialect` takes sheet, encoding, decimal, dayfirst and yearfirst.
        """
        target, layout, source = self.header.target, self._schema.layout, _source(data)
        listing = None if targets is None else _source(targets)
        cells, _ = sources.read_examples(source, listing, layout, Dialect(**dialect))
        grouping = encoding.Grouping.of(cells, layout)
        sets, notes = encoding.encode(cells, grouping, self._schema, target.ordered)
        means, passes = zip(*(network.run(sets, target) for network in self._networks), strict=True)
        mean, spread = np.mean(means, 0), np.mean(np.broadcast_arrays(*passes), 0)
        spread = spread.std(0, ddof=1) if len(spread) > 1 else np.zeros_like(mean)
        if not np.isfinite(mean).all():
            name = grouping.names.values[(~np.isfinite(mean)).any(1).argmax()]
            cells.fail(f"example {name} has values so far from the training data that its prediction is not finite")

        # Only a model that was judged by its exact answers rounds them.
        whole = target.kind == "integer" and (target.metric == "accuracy" or target.format1)
        said = answers(target.kind, mean, self._thresholds) if target.classes or whole else mean[:, 0]
        scale = 1 if target.classes else self._networks[0].scaling.target_scale
        spread = spread[np.arange(len(mean)), said if target.classes else 0]
        columns = {
            "prediction": _labels(target.classes)[said] if target.classes else said,
            "permutation_std": np.where(spread < ROUNDING * scale, 0, spread),
            **{f"probability_{name}": mean[:, i] for i, name in enumerate(target.classes)},
        }
        table = pd.DataFrame(columns).astype({"prediction": np.int64} if whole else {})
        names = grouping.names.values
        table.insert(0, grouping.names.name, _as_given(names, source, grouping.names.name), allow_duplicates=True)
        for note in [*cells.notes, *notes]:
            warnings.warn(f"{cells.source}: {note}", InputWarning, stacklevel=2)
        lengths = names.str.len() * int(names.str.isdigit().all())  # so that 9 comes before 10
        table = table.iloc[lengths.argsort(kind="stable")].reset_index(drop=True)
        used = [grouping.names.name, cells.member_name(layout), *(field.name for field in self._schema.fields)]
        taken = set(map(key, [*used, *((FILE, FOLDER, RECORD) if cells.folder else ())]))
        table.attrs["unused"] = [
            column.name or "(unnamed)" for name, column in cells.columns.items() if name not in taken
        ]
        return table


class _Network:
    def __init__(self, model: Model, params: Params, arrays: Arrays) -> None:
        try:
            cls = pkgutil.resolve_name(model.path)
        except (ImportError, AttributeError) as error:
            raise InputError(f"this model needs {model.path}; put its folder on PYTHONPATH ({error})") from error
        if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
            raise InputError(f"{model.path} is not a torch.nn.Module")
        self.model, self.params, self.thresholds = model, params, arrays.get("thresholds")
        self.scaling = Preprocessing.from_arrays(under("preprocessing", arrays))
        shape = from_array(arrays["shape"])
        with torch.random.fork_rng(devices=[]):
            self.module = model.build(
                Shape(**shape | {"vocabularies": tuple(shape["vocabularies"])}), **own_params(params)
            )
        self.module.load_state_dict({name: torch.tensor(array) for name, array in under("weights", arrays).items()})

    def run(self, sets: Sets, target: bundle.Target) -> tuple[np.ndarray, np.ndarray]:
        """The mean of mc_samples passes, and single passes. Every example is permuted by the same keys."""
        sets, samples, none = self.scaling.apply(sets), self.params["mc_samples"], np.zeros(0)
        task = Prepared(Dataset(sets, none, target.kind, target.metric, none, none, none), self.scaling)
        evaluator = Evaluator(
            self.module, Sampler(sets, truncation(self.params["truncate_k"]), torch.device("cpu")), task
        )
        count = max(samples, SPREAD_PASSES)
        keys = np.random.RandomState(0).randint(KEYS, size=(2, count, 1))  # a stream that NumPy never changes
        keys = keys[:, : count if self.model.is_random(sets, self.params) else 1].repeat(len(sets.counts), 2)
        passes = evaluator.passes(np.arange(len(sets.counts)), keys)
        return passes[:samples].mean(0), passes[:SPREAD_PASSES]


def _source(given: Given) -> pd.DataFrame | Path:
    return given if isinstance(given, pd.DataFrame) else Path(given)


def _with_spans(schema: Schema, scaling: Preprocessing) -> Schema:
    """Format 1 kept no range of a date, so it is taken to be that of even dates with the same mean and spread."""
    fields, columns = list(schema.fields), schema.real_columns()
    for place, field in enumerate(fields):
        if field.type == "date" and not field.span:
            mean, gain = scaling.scaling[:, columns[field.name]]
            reach = 3**0.5 / gain if gain else 0.0
            fields[place] = replace(field, span=(mean - reach, mean + reach))
    return replace(schema, fields=tuple(fields))


def _labels(classes: tuple[str, ...]) -> np.ndarray:
    """Classes that are whole numbers are given as such."""
    numeric = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes)
    return np.array([int(name) if numeric else name for name in classes])


def _as_given(names: pd.Series, source: pd.DataFrame | Path, column: str) -> pd.Series:
    """A DataFrame's numbers stay numbers, so that predictions can be joined to it."""
    if isinstance(source, pd.DataFrame) and column in source and source[column].dtype.kind in "iuf":
        return names.astype(source[column].dtype)
    return names


class _Served(Predictor):
    def predict(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """MLflow turns every name into text, to keep 007. Where the study's were plain numbers, such stay numbers."""
        table = super().predict(data, targets, **dialect)
        names = table.iloc[:, 0]
        if self._schema.numbered and names.dtype.kind not in "iuf":
            plain = names.str.fullmatch(PLAIN_NUMBER)
            table.isetitem(
                0, np.array([int(n) if number else n for n, number in zip(names, plain, strict=True)], object)
            )
        return table


def _load_pyfunc(path: str) -> Predictor:
    """MLflow calls this by name."""
    return _Served(path)
