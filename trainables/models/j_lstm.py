import torch
from torch import Tensor, nn

from trainables.batch import Batch, Coded, Segments
from trainables.models import Shape
from trainables.models.layers import Elements, Recurrent, Stack, perceptron


class JLSTM(nn.Module):
    """One LSTM over the member sets in a row, each closed by a learned "#" (HATS, section 4.1.1).

    Its last state goes through a perceptron. Shapes: [elements + member sets, width] to [examples, hidden].
    """

    def __init__(
        self, shape: Shape, hidden_size: int, cell: str = "lstm", depth: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.separator = nn.Parameter(torch.randn(self.elements.width))
        self.stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=False, cell=cell)
        self.lstm = Recurrent(self.stack.width, hidden_size, bidirectional=False, last=True, cell=cell)
        self.lstm.remember(shape.typical_elements + shape.typical_members)
        self.head = perceptron(hidden_size, hidden_size, shape.outputs, dropout=dropout)

    def forward(self, batch: Batch) -> Tensor:
        x, flat = self.elements(batch), batch.flat
        # Each element moves down by the number of separators before it.
        places = torch.arange(len(x), device=flat.offsets.device) + batch.members.ids(len(x))
        rows = len(x) + len(batch.members)
        sequence: Tensor | Coded
        if isinstance(x, Coded):
            codes = x.codes.new_full([rows], len(x.table)).index_copy(0, places, x.codes)
            sequence = Coded(torch.cat([x.table, self.separator[None]]), codes)
        else:
            sequence = self.separator.expand(rows, -1).index_copy(0, places, x)
        offsets, longest = flat.offsets + batch.examples.offsets, flat.longest + batch.examples.longest
        segments = Segments(offsets, longest, uniform=flat.uniform)
        return self.head(self.lstm(self.stack(sequence, segments), segments))
