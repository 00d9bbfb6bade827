"""What a trained model shows of itself, for the report: many single passes, and where its attention goes."""

from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from trainables.batch import Batch
from trainables.data.preprocessing import Prepared
from trainables.kernels.plain import attention_scores
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import fresh_keys
from trainables.models.layers import AttentionPool
from trainables.storage import Arrays, as_array

PASSES = 32
EXAMPLES, ELEMENTS = 500, 200_000  # The passes cover at most this many examples, and about this many elements.
SHOWN_EXAMPLES, SHOWN_MEMBERS, SHOWN_ELEMENTS = 3, 8, 20


def inspect(evaluator: Evaluator, first: Evaluator, task: Prepared, random: bool, rng: np.random.Generator) -> Arrays:
    """Return `attention` for a few test examples and, if order can move the network, `passes` for some more.

    `passes` is [passes, examples, outputs], and `probed` holds the places of its examples among the test examples.
    Where the model averages several networks, the attention is that of the `first`.
    """
    test = task.data.test
    found = {"attention": as_array([_attention(first, task, example, rng) for example in test[:SHOWN_EXAMPLES]])}
    if random:
        typical = task.data.sets.elements(evaluator.sampler.k)[test].mean()
        shared = np.random.default_rng(0).permutation(len(test))  # All models get the same examples.
        probed = shared[: int(np.clip(ELEMENTS / (typical + 1), 50, EXAMPLES))]
        passes = evaluator.passes(test[probed], fresh_keys(rng, PASSES, len(probed)))
        found |= {"probed": probed, "passes": passes.astype(np.float32)}
    return found


def _attention(evaluator: Evaluator, task: Prepared, example: int, rng: np.random.Generator) -> dict[str, Any] | None:
    """Return the member sets and elements with the most attention, if the model pools by attention at both levels."""
    pools = [module for module in evaluator.model.modules() if isinstance(module, AttentionPool)]
    scores: list[torch.Tensor] = []

    def keep(pool: AttentionPool, arguments: tuple[Any, ...]) -> None:
        scores.append(attention_scores(arguments[0], pool.weight, pool.bias, pool.context).cpu())

    if len(pools) != 2:
        return None
    keys = fresh_keys(rng, 1, 1)
    with ExitStack() as hooks:
        for pool in pools:
            hooks.enter_context(pool.register_forward_pre_hook(keep))
        prediction = evaluator.passes(np.array([example]), keys)[0, 0]
    batch = evaluator.sampler.draw(torch.tensor([example, *keys.ravel()])[:, None])
    spans = list(pairwise(batch.members.offsets.tolist()))[: int(batch.examples.offsets[-1])]
    members, (name, labels) = [], _labels(task, batch, spans[-1][1] if spans else 0)
    for member, weight in _heaviest(scores[1][: len(spans)], SHOWN_MEMBERS):
        start, end = spans[member]
        shown = _heaviest(scores[0][start:end], SHOWN_ELEMENTS)
        elements = [(labels[start + i], share) for i, share in shown]
        members.append({"weight": weight, "size": end - start, "elements": elements})
    target = float(task.data.targets[example])
    return {"target": target, "prediction": prediction.tolist(), "column": name, "members": members}


def _heaviest(scores: torch.Tensor, count: int) -> list[tuple[int, float]]:
    weights = scores.softmax(0)
    return [(place, float(weights[place])) for place in sorted(weights.topk(min(count, len(weights)))[1].tolist())]


def _labels(task: Prepared, batch: Batch, rows: int) -> tuple[str, list[str]]:
    """Return the name and values of the column that best tells the first `rows` elements apart. Categories go first."""
    scaling, schema = task.preprocessing, task.data.schema
    tokens, reals = batch.tokens[:rows].cpu().numpy(), batch.reals[:rows].cpu().numpy()
    columns: list[tuple[str, list[str]]] = []
    categories = [field for field in schema.fields if field.categories] if schema else []
    for i, vocabulary in enumerate(scaling.vocabularies):
        names = ["(rare)", *(categories[i].categories[token] if schema else str(token) for token in vocabulary)]
        columns.append((categories[i].name if schema else "token", [names[code] for code in tokens[:, i]]))
    if all(len(set(values)) < 2 for _, values in columns):
        for name, i in (schema.real_columns() if schema else {"first real": 0} if reals.shape[1] else {}).items():
            mean, gain = scaling.scaling[:, i]
            columns.append((name, [f"{mean + (value / gain if gain else 0):.3g}" for value in reals[:, i]]))
    return max(columns, key=lambda column: len(set(column[1])))
