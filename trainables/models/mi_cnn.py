from torch import nn

from trainables.models import Shape
from trainables.models.chain import Chain
from trainables.models.layers import Elements, GatedPool, Layer, Level, perceptron


class MICNN(Chain):
    """Gated attention over all of an example's elements (Ilse et al. 2018), HATS's MI-CNN.

        z = sum of a_k h_k,   a = softmax of w . (tanh(V h_k) * sigmoid(U h_k))

    Elements are vectors here, not images, so the convolutions that make h_k have width one: a wider one would
    mix neighbouring elements and depend on their order. Shapes: [elements, hidden] to [examples, hidden].
    """

    reads_in_parts = True

    def __init__(self, shape: Shape, hidden_size: int, depth: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.features = nn.Sequential(
            perceptron(self.elements.width, hidden_size, hidden_size, depth, dropout), nn.ReLU()
        )
        self.v = nn.Linear(hidden_size, hidden_size)
        self.u = nn.Linear(hidden_size, hidden_size)
        self.w = nn.Linear(hidden_size, 1, bias=False)
        self.head = perceptron(hidden_size, hidden_size, shape.outputs, dropout=dropout)

    def layers(self) -> list[tuple[Layer, Level]]:
        return [(self.features, None), (GatedPool(self.v, self.u, self.w), "flat"), (self.head, None)]
