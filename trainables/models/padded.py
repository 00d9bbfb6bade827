"""A user's own module that takes padded bags and a mask, fitted to our ragged batches."""

import inspect
from collections.abc import Callable

import torch
from torch import Tensor, nn

from trainables.batch import Batch, dense
from trainables.errors import InputError
from trainables.models import Shape
from trainables.models.layers import WIDEST_EMBEDDING, Elements, padded

# A batch is padded in parts once its padding would take more than this many values, and more than its data does.
MOST_PADDING = 2**22
LARGEST_TRIED = 256  # A module is tried out on bags of the typical size, up to this many elements.


class Padded(nn.Module):
    """Calls module(x, mask), with x [examples, elements, features] and a mask that is true for real elements.

    An example's member sets are joined into one bag, and its tokens are embedded. `build` makes the module from the
    number of features. The module returns [examples, outputs], or a tuple that starts with that. One value for each
    example will do for a number, and for two classes, where it is the logit of the second.
    """

    def __init__(self, shape: Shape, build: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.elements, self.outputs = Elements(shape, WIDEST_EMBEDDING), shape.outputs
        self.module = build(self.elements.width)
        self._names_mask = "mask" in inspect.signature(self.module.forward).parameters
        self._try_out(min(max(round(shape.typical_elements), 3), LARGEST_TRIED))

    def forward(self, batch: Batch) -> Tensor:
        x, flat = dense(self.elements(batch)), batch.flat
        x = torch.cat([x, x.new_zeros(1, x.shape[1])])
        parts = list(flat.of_like_size(len(x)))
        longest = max(length for _, length in parts)
        if (len(flat) * longest - len(x)) * x.shape[1] <= max(MOST_PADDING, x.numel()):
            parts = [(torch.arange(len(flat), device=x.device), longest)]
        outputs = x.new_zeros(len(flat), self.outputs)
        for examples, length in parts:
            outputs = outputs.index_copy(0, examples, self._call(*padded(x, flat, examples, length)))
        return outputs

    def _call(self, x: Tensor, mask: Tensor) -> Tensor:
        result = self.module(x, mask=mask) if self._names_mask else self.module(x, mask)
        outputs = result[0] if isinstance(result, tuple | list) else result
        if not isinstance(outputs, Tensor):
            raise InputError(f"the module must return a tensor, not {type(outputs).__name__}")
        if outputs.numel() == len(x) and self.outputs <= 2:
            outputs = outputs.reshape(-1, 1)
            return outputs if self.outputs == 1 else torch.cat([torch.zeros_like(outputs), outputs], 1)
        if outputs.shape != (len(x), self.outputs):
            raise InputError(f"expected the module to return {[len(x), self.outputs]}, got {list(outputs.shape)}")
        return outputs

    def _try_out(self, size: int) -> None:
        """Run the module once, which gives lazy layers their sizes, and refuse it if padding changes its output.

        That happens if it ignores the mask or reads it the other way round, as torch's key_padding_mask does. Its
        predictions would then depend on the other examples in a batch.
        """
        x = torch.randn(2, 2 * size, self.elements.width, generator=torch.Generator().manual_seed(0))
        mask = torch.arange(2 * size).expand(2, -1) < size
        self.eval()
        with torch.no_grad():
            alone, with_padding = self._call(x[:, :size], mask[:, :size]), self._call(x * mask[..., None], mask)
        self.train()
        if not torch.allclose(alone, with_padding, rtol=1e-3, atol=1e-4):
            raise InputError("padding changes the module's output; it must leave out the elements whose mask is false")
