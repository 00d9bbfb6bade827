"""One training step: draw a batch in fresh order, take the loss and its gradient, clip it, and apply Adam."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.data.preprocessing import Prepared
from trainables.learners.network.permutation import Sampler
from trainables.learners.training import Params

MAX_GRADIENT_NORM = 1.0
CHUNK_ELEMENTS = 2**15  # A larger batch is taken in parts, whose gradients add up, so that memory stays small.
EAGER_STEPS = 3  # Libraries set themselves up in their first calls, which a CUDA graph cannot hold.

# All weights live in one vector, so cuDNN copies a layer's in each call. That costs less than many small updates.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Step:
    """A step reads nothing back from the device. It holds Adam's state itself: torch.optim.Adam is slow to import."""

    def __init__(self, model: nn.Module, sampler: Sampler, task: Prepared, params: Params) -> None:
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

    @property
    def state(self) -> dict[str, Tensor]:
        """Adam's state, to be read or written in place."""
        return {"mean": self.mean, "square": self.square, "count": self.count}

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        """Train on `requests`, as Sampler.draw takes them, and return the loss."""
        cuts = [] if self.sampler.static else self.sampler.chunks(requests[0].numpy(), CHUNK_ELEMENTS)
        losses: list[Tensor] = []
        for part in requests.tensor_split(cuts, dim=1) if cuts else [requests]:
            batch = self.sampler.draw(part)
            if self.input_dropout:
                batch = replace(batch, reals=nn.functional.dropout(batch.reals, self.input_dropout))
            outputs, targets = self.model(batch), self.targets.index_select(0, part[0])
            loss = self._loss(outputs, targets, learning_rate / self.peak_rate) / requests.shape[1]
            gradients = list(torch.autograd.grad(loss, self.parameters, materialize_grads=True))
            if losses:
                torch._foreach_add_(self._gradients, gradients)
            else:
                torch._foreach_copy_(self._gradients, gradients)
            losses.append(loss.detach())
        with torch.no_grad():
            norm = torch.linalg.vector_norm(self.gradient)
            adam(
                [self.weights], [self.gradient], [self.mean], [self.square], [], [self.count],
                fused=True, grad_scale=(norm / MAX_GRADIENT_NORM).clamp(min=1), lr=learning_rate,
                beta1=0.9, beta2=0.99, eps=1e-8, amsgrad=False, maximize=False,
                weight_decay=self.weight_decay, decoupled_weight_decay=bool(self.weight_decay),
            )  # fmt: skip
        return sum(losses[1:], losses[0])


class GraphedStep:
    """A step that is captured once as a CUDA graph and then replayed. Every call must have the same shapes."""

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor]) -> None:
        self.step, self.calls = step, 0
        self.stream, self.graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        self.calls += 1
        if self.calls <= EAGER_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = self.step(requests, learning_rate)
            torch.cuda.current_stream().wait_stream(self.stream)
            return loss
        if self.calls == EAGER_STEPS + 1:
            self.requests, self.learning_rate = requests.clone(), learning_rate.clone()
            with torch.cuda.graph(self.graph, stream=self.stream):  # records the step without running it
                self.loss = self.step(self.requests, self.learning_rate)
        self.requests.copy_(requests)
        self.learning_rate.copy_(learning_rate)
        self.graph.replay()
        return self.loss
