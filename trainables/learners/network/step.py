"""One training step: draw a batch in fresh order, take the loss and its gradient, clip it, and apply Adam."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.data.preprocessing import Prepared
from trainables.learners.network.graphs import Graphs
from trainables.learners.network.permutation import Sampler
from trainables.learners.network.transfer import to_device
from trainables.learners.training import Params

MAX_GRADIENT_NORM = 1.0
# A batch with more elements is taken in parts, whose gradients add up, so that memory stays small.
CPU_ELEMENTS, GPU_ELEMENTS = 2**15, 2**20

# All weights live in one vector, so cuDNN copies a layer's in each call. That costs less than many small updates.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Step:
    """A step reads nothing back from the device. It holds Adam's state itself: torch.optim.Adam is slow to import."""

    def __init__(
        self, model: nn.Module, sampler: Sampler, task: Prepared, params: Params, graphs: bool = False
    ) -> None:
        data = task.data
        self.model, self.sampler, self.peak_rate = model, sampler, params["learning_rate"]
        self.input_dropout = params.get("input_dropout", 0)
        self.weight_decay = params.get("weight_decay", 0)
        self.targets = data.target.encode(torch.tensor(data.targets), task.preprocessing.scale).to(sampler.device)
        self._loss = data.target.loss(data.targets[data.train], sampler.device)
        self.parameters: list[Tensor] = [parameter for parameter in model.parameters() if parameter.requires_grad]
        # The parameters become views of one vector, so that clipping and Adam are one operation each.
        self.weights = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self.parameters)
        self.gradient, self.mean, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.count = torch.zeros((), device=sampler.device)
        parts = self.gradient.split([parameter.numel() for parameter in self.parameters])
        self._gradients = [part.view_as(parameter) for part, parameter in zip(parts, self.parameters, strict=True)]
        self.graphs = Graphs(sampler.device) if graphs else None

    @property
    def state(self) -> dict[str, Tensor]:
        """Adam's state, to be read or written in place."""
        return {"mean": self.mean, "square": self.square, "count": self.count}

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        """Train on `requests`, as Sampler.draw takes them, and return the loss. Both arguments are on the host."""
        elements = CPU_ELEMENTS if self.sampler.device.type == "cpu" else GPU_ELEMENTS
        return self.sampler.in_parts(requests, elements, partial(self._send_and_train, learning_rate))

    def _send_and_train(self, learning_rate: Tensor, parts: Sequence[Tensor]) -> Tensor:
        rates, count = (learning_rate.numpy(), (learning_rate / self.peak_rate).numpy()), sum(p.shape[1] for p in parts)
        inputs = ([*rates, part[0].numpy(), *self.sampler.choose(part)] for part in parts)
        if self.graphs and len(parts) == 1:
            try:
                return self.graphs.run(lambda whole: self._train([whole], count), next(inputs))
            except torch.OutOfMemoryError:
                self.graphs = None  # They hold memory that the smaller parts will need.
                raise
        return self._train((to_device(arrays, self.sampler.device) for arrays in inputs), count)

    def _train(self, parts: Iterable[list[Tensor]], count: int) -> Tensor:
        """The weights change only at the very end, so a step that runs out of memory can start again."""
        losses: list[Tensor] = []
        for part in parts:
            learning_rate, pace, examples, *chosen = part
            batch = self.sampler.gather(chosen)
            if self.input_dropout:
                batch = replace(batch, reals=nn.functional.dropout(batch.reals, self.input_dropout))
            loss = self._loss(self.model(batch), self.targets.index_select(0, examples), pace) / count
            gradients = list(torch.autograd.grad(loss, self.parameters, materialize_grads=True))
            if losses:
                torch._foreach_add_(self._gradients, gradients)
            else:
                torch._foreach_copy_(self._gradients, gradients)
            losses.append(loss.detach())
        with torch.no_grad():
            total, norm = sum(losses[1:], losses[0]), torch.linalg.vector_norm(self.gradient)
            adam(
                [self.weights], [self.gradient], [self.mean], [self.square], [], [self.count],
                fused=True, grad_scale=(norm / MAX_GRADIENT_NORM).clamp(min=1), lr=learning_rate,
                beta1=0.9, beta2=0.99, eps=1e-8, amsgrad=False, maximize=False,
                weight_decay=self.weight_decay, decoupled_weight_decay=bool(self.weight_decay),
            )  # fmt: skip
        return total
