"""One training step: draw a batch in fresh order, take the loss and its gradient, clip it, and update."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from trainables.batch import Batch
from trainables.data.preprocessing import Prepared
from trainables.learners.network.direct import Direct, can_take
from trainables.learners.network.graphs import Graphs
from trainables.learners.network.input_dropout import InputDropout
from trainables.learners.network.optimizers import OPTIMIZERS
from trainables.learners.network.permutation import Sampler
from trainables.learners.network.transfer import to_device
from trainables.learners.training import Params

MAX_GRADIENT_NORM = 1.0
# A batch with more elements is taken in parts, whose gradients add up, so that memory stays small.
CPU_ELEMENTS, GPU_ELEMENTS = 2**15, 2**20

# All weights live in one vector, so cuDNN copies a layer's in each call. That costs less than many small updates.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Step:
    """A step reads nothing back from the device."""

    def __init__(
        self, model: nn.Module, sampler: Sampler, task: Prepared, params: Params, graphs: bool = False
    ) -> None:
        data = task.data
        self.model, self.sampler, self.peak_rate = model, sampler, params["learning_rate"]
        share, width = params.get("input_dropout", 0), data.sets.reals.shape[1]
        self._dropout = InputDropout(share, width, sampler.device) if share and width else None
        self.targets = data.target.encode(torch.tensor(data.targets), task.preprocessing.scale).to(sampler.device)
        self._loss = data.target.loss(data.targets[data.train], sampler.device)
        parameters: list[Tensor] = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = OPTIMIZERS[params.get("optimizer", "adam")](parameters, params.get("weight_decay", 0))
        self.graphs = Graphs(sampler.device) if graphs else None
        is_direct = not sampler.static and can_take(model)
        self.direct = Direct(model, self.optimizer.weights, self.optimizer.gradient) if is_direct else None

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        """Train on `requests`, as Sampler.draw takes them, and return the loss. Both arguments are on the host."""
        elements = CPU_ELEMENTS if self.sampler.device.type == "cpu" else GPU_ELEMENTS
        loss = self.sampler.in_parts(requests, elements, partial(self._send_and_train, learning_rate))
        self.optimizer.after_update()
        return loss

    def _send_and_train(self, learning_rate: Tensor, parts: Sequence[Tensor]) -> Tensor:
        rates, count = (learning_rate.numpy(), (learning_rate / self.peak_rate).numpy()), sum(p.shape[1] for p in parts)
        inputs = ([*rates, *self._choose(part)] for part in parts)
        if self.graphs and len(parts) == 1:
            try:
                return self.graphs.run(lambda whole: self._train([whole], count), next(inputs))
            except torch.OutOfMemoryError:
                self.graphs = None  # They hold memory that the smaller parts will need.
                raise
        return self._train((to_device(arrays, self.sampler.device) for arrays in inputs), count)

    def _choose(self, requests: Tensor) -> list[np.ndarray]:
        (examples, _, keys), chosen = requests.numpy(), self.sampler.choose(requests)
        return [examples, self._dropout.draw(keys[0], len(chosen[-1])) if self._dropout else keys[:0], *chosen]

    def _train(self, parts: Iterable[list[Tensor]], count: int) -> Tensor:
        """The weights change only at the very end, so a step that runs out of memory can start again."""
        optimizer = self.optimizer
        losses: list[Tensor] = []
        for part in parts:
            learning_rate, pace, examples, masks, *chosen = part
            batch = self.sampler.gather(chosen)
            if self._dropout:
                self._dropout.hide(batch.reals, masks)
            loss_of = partial(self._share_of_loss, self.targets.index_select(0, examples), pace, count)
            losses.append(self._add_gradient(batch, loss_of, is_first=not losses))
        with torch.no_grad():
            total, norm = sum(losses[1:], losses[0]), torch.linalg.vector_norm(optimizer.gradient)
            if not self.direct:
                optimizer.rejoin()
            optimizer.update(learning_rate, (norm / MAX_GRADIENT_NORM).clamp(min=1))
        return total

    def _share_of_loss(self, targets: Tensor, pace: Tensor, count: int, outputs: Tensor) -> Tensor:
        return self._loss(outputs, targets, pace) / count

    def _add_gradient(self, batch: Batch, loss_of: Callable[[Tensor], Tensor], is_first: bool) -> Tensor:
        """Return the loss. The first part of a batch replaces the last step's gradient."""
        optimizer = self.optimizer
        if self.direct:
            if is_first:
                optimizer.gradient.zero_()
            return self.direct.add_gradient(batch, loss_of)
        loss = loss_of(self.model(batch))
        gradients = list(torch.autograd.grad(loss, optimizer.parameters, materialize_grads=True))
        if is_first:
            torch._foreach_copy_(optimizer.gradients, gradients)
        else:
            torch._foreach_add_(optimizer.gradients, gradients)
        return loss.detach()
