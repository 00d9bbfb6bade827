"""One training step: draw a batch in fresh order, take the loss and its gradient, clip it, and apply Adam."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trainables.data import Dataset, Params
from trainables.data.preprocessing import Prepared
from trainables.learners.network.permutation import Sampler
from trainables.targets.metrics import METRICS, class_weights

MAX_GRADIENT_NORM = 1.0
# The widths of Huber losses, in standard deviations of the target.
L1_WIDTH = 0.05  # the L1 loss, with a gradient that settles at the answer
EXACT_WIDTHS = (0.25, 8.0)  # at a learning rate of zero, and at its peak
CHUNK_ELEMENTS = 2**15  # a larger batch is taken in parts, whose gradients add up, so that memory stays small
EAGER_STEPS = 3  # libraries set themselves up in their first calls, which a CUDA graph cannot hold

# cuDNN then copies a layer's weights in each call, which costs less than updating them one by one.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


def _exact_loss(outputs: Tensor, targets: Tensor, pace: Tensor) -> Tensor:
    """For answers that count only if exact: squared at first, and nearly absolute as the learning rate falls.

    An absolute loss sticks at the commonest answer, and a squared one leaves it for the mean where it learns nothing.
    """
    narrow, wide = EXACT_WIDTHS
    width = narrow + (wide - narrow) * pace
    return nn.functional.huber_loss(outputs / width, targets / width, reduction="sum") * width.square()


def _loss(data: Dataset, peak_rate: float, device: torch.device) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    """The summed loss, of outputs, targets and the learning rate, whose best prediction is the metric's."""
    loss: Callable[..., Tensor]
    if data.kind == "classes":
        weights = class_weights(data.metric, data.targets[data.train], len(data.classes))
        loss = partial(nn.functional.cross_entropy, weight=torch.tensor(weights, dtype=torch.float32).to(device))
    elif data.metric == "accuracy":
        return lambda outputs, targets, rate: _exact_loss(outputs, targets, rate / peak_rate)
    elif data.metric == "poisson":
        loss = partial(nn.functional.poisson_nll_loss, log_input=True)
    elif METRICS[data.metric].squared:
        loss = nn.functional.mse_loss
    else:
        loss = partial(nn.functional.smooth_l1_loss, beta=L1_WIDTH)
    return lambda outputs, targets, _: loss(outputs, targets, reduction="sum")


class Step:
    """Reads nothing back from the device. The state of Adam is held here: torch.optim.Adam takes seconds to import."""

    def __init__(self, model: nn.Module, sampler: Sampler, task: Prepared, params: Params) -> None:
        self.model, self.sampler, self.classify = model, sampler, task.data.kind == "classes"
        self.input_dropout = params.get("input_dropout", 0)
        targets, scaling = torch.tensor(task.data.targets), task.preprocessing
        if task.data.metric == "poisson":
            scaled = (targets / scaling.typical_count).float()
        else:
            scaled = ((targets - scaling.target_mean) / scaling.target_scale).float()
        self.targets = (targets.long() if self.classify else scaled[:, None]).to(sampler.device)
        self._loss = _loss(task.data, params["learning_rate"], sampler.device)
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
        """Adam's, to be read or written in place."""
        return {"mean": self.mean, "square": self.square, "count": self.count}

    def __call__(self, requests: Tensor, learning_rate: Tensor) -> Tensor:
        """Train on `requests`, as Sampler.draw takes them; returns the loss."""
        cuts = [] if self.sampler.static else self.sampler.chunks(requests[0].numpy(), CHUNK_ELEMENTS)
        losses: list[Tensor] = []
        for part in requests.tensor_split(cuts, dim=1) if cuts else [requests]:
            batch = self.sampler.draw(part)
            if self.input_dropout:
                batch = replace(batch, reals=nn.functional.dropout(batch.reals, self.input_dropout))
            outputs, targets = self.model(batch), self.targets.index_select(0, part[0])
            loss = self._loss(outputs, targets, learning_rate) / requests.shape[1]
            gradients = list(torch.autograd.grad(loss, self.parameters, materialize_grads=True))
            (torch._foreach_add_ if losses else torch._foreach_copy_)(self._gradients, gradients)
            losses.append(loss.detach())
        with torch.no_grad():
            norm = torch.linalg.vector_norm(self.gradient)
            adam(
                [self.weights], [self.gradient], [self.mean], [self.square], [], [self.count],
                fused=True, grad_scale=(norm / MAX_GRADIENT_NORM).clamp(min=1), lr=learning_rate,
                beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False,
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
