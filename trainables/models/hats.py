from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import AttentionPool, Elements, Recurrent, Stack, dropout_layer


class HATS(nn.Module):
    """A bidirectional LSTM with attention pooling at each level (Meng et al. 2019, section 4.1.3).

        h_i = sum over j of alpha_ij h_ij  (equations 4 and 6),   y = sum over i of beta_i y_i  (equation 5)

    Shapes: [elements, 2 hidden] to [member sets, 2 hidden] to [examples, 2 hidden] to [examples, outputs].
    """

    def __init__(
        self, shape: Shape, hidden_size: int, cell: str = "lstm", depth: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower_stack = Stack(self.elements.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.lower = Recurrent(self.lower_stack.width, hidden_size, bidirectional=True, last=False, cell=cell)
        self.lower_pool = AttentionPool(self.lower.width)
        self.upper_stack = Stack(self.lower.width, hidden_size, depth, dropout, bidirectional=True, cell=cell)
        self.upper = Recurrent(self.upper_stack.width, hidden_size, bidirectional=True, last=False, cell=cell)
        self.upper_pool = AttentionPool(self.upper.width)
        self.dropout = dropout_layer(dropout)
        self.head = nn.Linear(self.upper.width, shape.outputs)

    def forward(self, batch: Batch) -> Tensor:
        states = self.lower(self.lower_stack(self.elements(batch), batch.members), batch.members)
        members = self.dropout(self.lower_pool(states, batch.members))
        states = self.upper(self.upper_stack(members, batch.examples), batch.examples)
        return self.head(self.dropout(self.upper_pool(states, batch.examples)))
