from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import AttentionPool, Elements, Recurrent


class HATS(nn.Module):
    """A bidirectional LSTM with attention pooling at each level (Meng et al. 2019, section 4.1.3).

        h_i = sum over j of alpha_ij h_ij  (equations 4 and 6),   y = sum over i of beta_i y_i  (equation 5)

    Shapes: [elements, 2 hidden] to [member sets, 2 hidden] to [examples, 2 hidden] to [examples, outputs].
    """

    def __init__(self, shape: Shape, hidden_size: int, cell: str = "lstm") -> None:
        super().__init__()
        self.elements = Elements(shape, hidden_size)
        self.lower = Recurrent(self.elements.width, hidden_size, bidirectional=True, last=False, cell=cell)
        self.lower_pool = AttentionPool(self.lower.width)
        self.upper = Recurrent(self.lower.width, hidden_size, bidirectional=True, last=False, cell=cell)
        self.upper_pool = AttentionPool(self.upper.width)
        self.head = nn.Linear(self.upper.width, shape.outputs)

    def forward(self, batch: Batch) -> Tensor:
        members = self.lower_pool(self.lower(self.elements(batch), batch.members), batch.members)
        return self.head(self.upper_pool(self.upper(members, batch.examples), batch.examples))
