"""A network whose layers simply follow one another. On a CPU, such a network can train without autograd."""

from torch import Tensor, nn

from trainables.batch import Batch, rowwise
from trainables.models.layers import Elements, Layer, Level


class Chain(nn.Module):
    elements: Elements

    def layers(self) -> list[tuple[Layer, Level]]:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        x = self.elements(batch)
        for layer, level in self.layers():
            x = layer(x, getattr(batch, level)) if level else rowwise(layer, x)
        return x
