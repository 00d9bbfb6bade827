from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Elements, Recurrent


class HLSTM(nn.Module):
    """A bidirectional LSTM over each member set, and another over their last states (HATS, equations 4 and 5).

    Shapes: [elements, width] to [member sets, 2 hidden] to [examples, 2 hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int, cell: str = "lstm") -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower = Recurrent(self.elements.width, hidden_size, bidirectional=True, last=True, cell=cell)
        self.upper = Recurrent(self.lower.width, hidden_size, bidirectional=True, last=True, cell=cell)
        self.head = nn.Linear(self.upper.width, shape.outputs)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.upper(self.lower(self.elements(batch), batch.members), batch.examples))
