"""Adam and SOAP on one vector that holds all weights. Neither reads anything back from the device.

Several networks of one shape can share an optimizer, and so each of its operations. Each is updated as if alone.
"""

import math
from functools import reduce
from itertools import groupby

import torch
from torch import Tensor

LONGEST_SIDE = 256  # A longer side of a matrix, such as a wide input or a vocabulary, is not rotated.
REFRESH = 20  # steps between new estimates of the bases
MAX_GRADIENT_NORM = 1.0
MEMORY = 0.95  # of SOAP's statistics and moments


class Adam:
    """It holds the state itself, since torch.optim.Adam is slow to import."""

    betas = (0.9, 0.99)
    most_warm_up_steps = math.inf

    def __init__(self, parameters: list[Tensor], weight_decay: float, networks: int = 1) -> None:
        """`parameters` are those of one network after another."""
        self.parameters, self.weight_decay = parameters, weight_decay
        # The parameters become views of one vector, so that clipping and the update are one operation each.
        self.weights = torch.cat([parameter.detach().reshape(-1) for parameter in parameters])
        self.gradient, self.mean, self.square = (torch.zeros_like(self.weights) for _ in range(3))
        self.count = torch.zeros((), device=self.weights.device)
        self._views, self.gradients = self._split(self.weights), self._split(self.gradient)
        for parameter, view in zip(parameters, self._views, strict=True):
            parameter.data = view
        self._by_network = [self.gradient.view(networks, -1)]  # Together these have each network's gradient as a row.

    @property
    def state(self) -> dict[str, Tensor]:
        """All that a checkpoint needs, to be read or written in place."""
        return {"mean": self.mean, "square": self.square, "count": self.count}

    def rejoin(self) -> None:
        """Take back the parameters that the network has moved elsewhere, as flatten_parameters does on a GPU."""
        for parameter, view in zip(self.parameters, self._views, strict=True):
            if parameter.data_ptr() != view.data_ptr():
                parameter.data = view.copy_(parameter.detach())

    def update(self, learning_rate: Tensor) -> None:
        """Take a step with the clipped `gradient`. A CUDA graph can hold this."""
        self._clip()
        self._adam(self.weights, learning_rate, self.weight_decay)

    def after_update(self) -> None:
        """Do what is due only now and then, and so cannot be part of a graph."""

    def _split(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([parameter.numel() for parameter in self.parameters])
        return [part.view(parameter.shape) for part, parameter in zip(parts, self.parameters, strict=True)]

    def _clip(self) -> None:
        first, *others = (torch.linalg.vector_norm(part, dim=1, keepdim=True) for part in self._by_network)
        divisors = reduce(torch.hypot, others, first).div_(MAX_GRADIENT_NORM).clamp_(min=1)
        for part in self._by_network:
            part /= divisors

    def _adam(self, weights: Tensor, learning_rate: Tensor, weight_decay: float) -> None:
        """This is the operation behind torch.optim.AdamW(fused=True), whose checks take longer than a small update."""
        torch._fused_adamw_(
            [weights], [self.gradient], [self.mean], [self.square], [], [self.count.add_(1)],
            lr=learning_rate, beta1=self.betas[0], beta2=self.betas[1], eps=1e-8, weight_decay=weight_decay,
            amsgrad=False, maximize=False,
        )  # fmt: skip


class Soap(Adam):
    """Adam in the eigenbases of each matrix's gradient statistics G G' and G' G (Vyas et al. 2024).

    Adam's moments are kept in those bases. Matrices of one shape lie side by side, so that they share each product.
    """

    betas = (MEMORY, MEMORY)
    most_warm_up_steps = 40  # By then its statistics have settled.

    def __init__(self, parameters: list[Tensor], weight_decay: float, networks: int = 1) -> None:
        super().__init__(sorted(parameters, key=_matrix_shape), weight_decay)
        self._change, self._steps = torch.zeros_like(self.weights), torch.zeros((), dtype=torch.int64)
        self._stacks, spans, start = [], [], 0
        for shape, group in groupby(self.parameters, _matrix_shape):
            span = slice(start, start := start + sum(parameter.numel() for parameter in group))
            spans.append(span)
            if shape:
                vectors = (self.gradient, self.mean, self.square, self._change)
                self._stacks.append(_Stack(*(vector[span].view(-1, *shape) for vector in vectors)))
        if networks > 1:
            self._by_network = [self.gradient[span].view(networks, -1) for span in spans]

    @property
    def state(self) -> dict[str, Tensor]:
        state = super().state | {"steps": self._steps}
        for number, stack in enumerate(self._stacks):
            for side, (statistics, basis) in stack.sides.items():
                state |= {f"statistics_{number}_{side}": statistics, f"basis_{number}_{side}": basis}
        return state

    def update(self, learning_rate: Tensor) -> None:
        self._clip()
        for stack in self._stacks:
            stack.observe()
            stack.rotate(stack.gradient)
        self._adam(self._change.zero_(), learning_rate, 0)
        for stack in self._stacks:
            stack.rotate_back(stack.change)
        if self.weight_decay:
            self.weights *= 1 - self.weight_decay * learning_rate
        self.weights += self._change

    def after_update(self) -> None:
        """The bases are renewed more often at first. The very first step has none, and its moments are dropped."""
        steps = int(self._steps.add_(1))
        if steps % REFRESH and (steps > REFRESH or steps.bit_count() > 1):
            return
        for stack in self._stacks:
            stack.renew_bases(exactly=steps == 1)
        if steps == 1:
            torch._foreach_zero_([self.mean, self.square, self.count])


def _matrix_shape(parameter: Tensor) -> tuple[int, ...]:
    """Return the shape as a matrix, or () if the parameter gets plain Adam."""
    shape = (len(parameter), parameter[0].numel()) if parameter.ndim > 1 and parameter.numel() else (1, 1)
    return shape if 1 < min(shape) <= LONGEST_SIDE else ()


class _Stack:
    """Views [matrices, rows, columns] of the optimizer's vectors. Side 1 is the rows, and side 2 the columns."""

    def __init__(self, gradient: Tensor, mean: Tensor, square: Tensor, change: Tensor) -> None:
        self.gradient, self.mean, self.square, self.change = gradient, mean, square, change
        self.sides: dict[int, tuple[Tensor, Tensor]] = {}  # the statistics and the basis of each that is rotated
        for side in (side for side in (1, 2) if gradient.shape[side] <= LONGEST_SIDE):
            basis = torch.eye(gradient.shape[side], device=gradient.device).repeat(len(gradient), 1, 1)
            self.sides[side] = torch.zeros_like(basis), basis
        self._into = {side: basis.mT if side == 1 else basis for side, (_, basis) in self.sides.items()}
        self._back = {side: matrix.mT for side, matrix in self._into.items()}
        self._scratch = torch.empty_like(gradient)  # An update that ran out of memory could not be taken again.
        self._factors = {1: (gradient, gradient.mT), 2: (gradient.mT, gradient)}

    def observe(self) -> None:
        for side, (statistics, _) in self.sides.items():
            statistics.baddbmm_(*self._factors[side], beta=MEMORY, alpha=1 - MEMORY)

    def rotate(self, values: Tensor) -> None:
        self._multiply(values, self._into)

    def rotate_back(self, values: Tensor) -> None:
        self._multiply(values, self._back)

    def renew_bases(self, exactly: bool) -> None:
        """Unless `exactly`, take one step of orthogonal iteration. The second moments follow their directions."""
        self.rotate_back(self.mean)
        for side, (statistics, basis) in self.sides.items():
            # A little of the identity keeps the directions in which there has been no gradient.
            scaled = (statistics / statistics.abs().amax((1, 2), keepdim=True)).nan_to_num(0, 0, 0)
            scaled.diagonal(dim1=1, dim2=2).add_(1e-6)
            if exactly:
                basis.copy_(torch.linalg.eigh(scaled.double()).eigenvectors.flip(2))
                continue
            product = scaled @ basis
            order = (basis * product).sum(1).argsort(dim=1, descending=True, stable=True)
            self.square.copy_(self.square.take_along_dim(order.unsqueeze(3 - side), side))
            basis.copy_(torch.linalg.qr(product.take_along_dim(order[:, None], 2)).Q)
        self.rotate(self.mean)

    def _multiply(self, values: Tensor, by_side: dict[int, Tensor]) -> None:
        """Multiply in place, from the left, the right or both."""
        left = torch.bmm(by_side[1], values, out=self._scratch) if 1 in by_side else self._scratch.copy_(values)
        if 2 in by_side:
            torch.bmm(left, by_side[2], out=values)
        else:
            values.copy_(left)


OPTIMIZERS = {"adam": Adam, "soap": Soap}
