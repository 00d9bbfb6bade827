"""One training step: draw a batch in fresh order, take the loss and its gradient, clip it, and update."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from trainables.batch import Batch
from trainables.data.preprocessing import Prepared
from trainables.learners.network.direct import Direct, can_take
from trainables.learners.network.graphs import Graphs
from trainables.learners.network.input_dropout import InputDropout
from trainables.learners.network.optimizers import OPTIMIZERS
from trainables.learners.network.permutation import Sampler, take_rows
from trainables.learners.network.transfer import to_device
from trainables.learners.training import Params

# A batch with more elements is taken in parts, whose gradients add up, so that memory stays small.
CPU_ELEMENTS, GPU_ELEMENTS = 2**15, 2**20

# All weights live in one vector, so cuDNN copies a layer's in each call. That costs less than many small updates.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


@dataclass(frozen=True)
class _Network:
    model: nn.Module
    parameters: list[Tensor]
    gradients: list[Tensor]  # views of the optimizer's
    direct: Direct | None


class Step:
    """Each network takes a batch of its own, and one update serves all. A step reads nothing back from the device."""

    def __init__(
        self, models: Sequence[nn.Module], sampler: Sampler, task: Prepared, params: Params, graphs: bool = False
    ) -> None:
        data = task.data
        self.models, self.sampler, self.peak_rate = models, sampler, params["learning_rate"]
        share, width = params.get("input_dropout", 0), data.sets.reals.shape[1]
        self._dropout = InputDropout(share, width, sampler.device) if share and width else None
        self.targets = data.target.encode(torch.tensor(data.targets), task.preprocessing.scale).to(sampler.device)
        self._loss = data.target.loss(data.targets[data.train], sampler.device)
        trained: list[list[Tensor]] = [[p for p in model.parameters() if p.requires_grad] for model in models]
        self.optimizer = optimizer = OPTIMIZERS[params.get("optimizer", "adam")](
            list(chain(*trained)), params.get("weight_decay", 0), len(models)
        )
        self.graphs = Graphs(sampler.device) if graphs else None
        is_direct = not sampler.static and can_take(models[0])
        gradients = dict(zip(optimizer.parameters, optimizer.gradients, strict=True))
        self._networks = [
            _Network(
                model,
                parameters,
                [gradients[parameter] for parameter in parameters],
                Direct(model, optimizer.weights, optimizer.gradient) if is_direct else None,
            )
            for model, parameters in zip(models, trained, strict=True)
        ]

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        """Return the sum of the networks' losses. Both arguments are on the host.

        `requests` is [networks, 3, batch]: for each network, what Sampler.draw takes.
        """
        elements = CPU_ELEMENTS if self.sampler.device.type == "cpu" else GPU_ELEMENTS
        losses = [
            self.sampler.in_parts(own, elements, partial(self._send_and_train, number, learning_rate))
            for number, own in enumerate(requests)
        ]
        self.optimizer.after_update()
        return sum(losses[1:], losses[0])

    def _send_and_train(self, number: int, learning_rate: Tensor, parts: Sequence[Tensor]) -> Tensor:
        rate, count = learning_rate.numpy(), sum(part.shape[1] for part in parts)
        inputs = ([rate, np.asarray(rate / np.float32(self.peak_rate)), *self._choose(part)] for part in parts)
        if self.graphs and len(parts) == 1:
            try:
                return self.graphs.run(number, lambda whole: self._train(number, [whole], count), next(inputs))
            except torch.OutOfMemoryError:
                self.graphs = None  # They hold memory that the smaller parts will need.
                raise
        return self._train(number, (to_device(arrays, self.sampler.device) for arrays in inputs), count)

    def _choose(self, requests: Tensor) -> list[np.ndarray]:
        (examples, _, keys), chosen = requests.numpy(), self.sampler.choose(requests)
        return [examples, self._dropout.draw(keys[0], len(chosen[-1])) if self._dropout else keys[:0], *chosen]

    def _train(self, number: int, parts: Iterable[list[Tensor]], count: int) -> Tensor:
        """The weights change only after the last network, so one that runs out of memory can start again."""
        network, losses = self._networks[number], list[Tensor]()
        for part in parts:
            learning_rate, pace, examples, masks, *chosen = part
            batch = self.sampler.gather(chosen, partial(self._dropout.take, masks) if self._dropout else take_rows)
            loss_of = partial(self._share_of_loss, self.targets.index_select(0, examples), pace, count)
            losses.append(_add_gradient(network, batch, loss_of, is_first=not losses))
        if not network.direct:
            self.optimizer.rejoin()  # Each network's graph must take back the weights that it has moved.
        if network is self._networks[-1]:
            self.optimizer.update(learning_rate)
        return sum(losses[1:], losses[0])

    def _share_of_loss(self, targets: Tensor, pace: Tensor, count: int, outputs: Tensor) -> Tensor:
        return self._loss(outputs, targets, pace) / count


def _add_gradient(network: _Network, batch: Batch, loss_of: Callable[[Tensor], Tensor], is_first: bool) -> Tensor:
    """Return the loss. The first part of a batch replaces the last step's gradient."""
    if network.direct:
        if is_first:
            torch._foreach_zero_(network.gradients)
        return network.direct.add_gradient(batch, loss_of)
    loss = loss_of(network.model(batch))
    gradients = list(torch.autograd.grad(loss, network.parameters, materialize_grads=True))
    if is_first:
        torch._foreach_copy_(network.gradients, gradients)
    else:
        torch._foreach_add_(network.gradients, gradients)
    return loss.detach()
