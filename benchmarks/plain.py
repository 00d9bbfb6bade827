"""The baseline: our models as a good PyTorch user writes them, on padded tensors. Needs torch alone."""

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence


class Level(nn.Module):
    """An LSTM or GRU over [sequences, steps, width], packed if lengths are given, then attention or the last state."""

    def __init__(self, width, hidden, attention, cell, bidirectional=True):
        super().__init__()
        self.lstm = {"lstm": nn.LSTM, "gru": nn.GRU}[cell](width, hidden, bidirectional=bidirectional, batch_first=True)
        both = 2 * hidden
        self.score = attention and nn.Sequential(nn.Linear(both, both), nn.Tanh(), nn.Linear(both, 1, bias=False))

    def forward(self, x, lengths=None):
        if lengths is not None:
            x = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        states, last = self.lstm(x)
        last = last[0] if isinstance(last, tuple) else last
        if not self.score:
            return last.transpose(0, 1).flatten(1)
        if lengths is None:
            return (self.score(states).softmax(1) * states).sum(1)
        states = pad_packed_sequence(states, batch_first=True)[0]
        padding = torch.arange(states.shape[1]) >= lengths[:, None]
        return (self.score(states).masked_fill(padding[..., None], -torch.inf).softmax(1) * states).sum(1)


class Trained(nn.Module):
    """A subclass has the targets `y` and a `loss`, and its `forward` takes the numbers of examples."""

    def train_epoch(self, optimizer, examples, batch_size, k=None):
        for batch in examples[torch.randperm(len(examples), device=examples.device)].split(batch_size):
            optimizer.zero_grad()
            loss = self.loss(self(batch, k), self.y[batch])
            loss.backward()
            optimizer.step()
        return loss.item()

    @torch.no_grad()
    def predict(self, examples, mc_samples, batch_size=256, k=None):
        outputs = [self(batch, k) for batch in examples.repeat(mc_samples).split(batch_size)]
        return torch.cat(outputs).view(mc_samples, -1).mean(0)


class Plain(Trained):
    """Holds a task whose examples all have the same number of member sets, with one token column or only reals."""

    def __init__(self, model, hidden, task, cell="lstm", loss=nn.functional.l1_loss):
        super().__init__()
        self.loss = loss
        sets, scaling = task.data.sets, task.preprocessing
        sizes = sets.sizes.reshape(len(sets.counts), -1)
        starts = sets.member_offsets[sets.members].reshape(sizes.shape)
        rows = (starts[..., None] + np.arange(sets.max_size)).clip(max=len(sets.reals) - 1)
        codes = len(scaling.vocabularies[0]) + 1 if scaling.vocabularies else 0
        width = min(codes, hidden, 32) or sets.reals.shape[1]
        self.embed = nn.Embedding(codes, width) if codes else nn.Identity()
        self.register_buffer("x", torch.tensor(sets.tokens[rows, 0] if codes else sets.reals[rows]))
        self.register_buffer(
            "y", torch.tensor((task.data.targets - scaling.target_mean) / scaling.target_scale).float()
        )
        self.sizes = torch.tensor(sizes) if np.ptp(sizes) else None
        self.flat = model == "j_lstm"
        if self.flat:
            self.separator = nn.Parameter(torch.randn(width))
            self.lower = Level(width, hidden, False, cell, bidirectional=False)
            self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1))
        else:
            self.lower, self.upper = (
                Level(width, hidden, model == "hats", cell),
                Level(2 * hidden, hidden, model == "hats", cell),
            )
            self.head = nn.Linear(2 * hidden, 1)

    def forward(self, examples, k=None):
        """One pass, in a fresh order at both levels."""
        batch, (members, size), device = len(examples), self.x.shape[1:3], self.x.device
        chosen = examples[:, None], torch.rand(batch, members, device=device).argsort(1)
        noise, lengths = torch.rand(batch, members, size, device=device), None
        if self.sizes is not None:
            lengths = self.sizes[chosen]
            noise += torch.arange(size) >= lengths[..., None]
            lengths = lengths.flatten().clamp(max=k or size)
        x = self.embed(self.x[chosen[0][..., None], chosen[1][..., None], noise.argsort(2)[..., :k]])
        if self.flat:
            x = torch.cat([x, self.separator.expand(batch, members, 1, -1)], 2)
            return self.head(self.lower(x.flatten(1, 2)))[:, 0]
        return self.head(self.upper(self.lower(x.flatten(0, 1), lengths).view(batch, members, -1)))[:, 0]


class PlainAttention(Trained):
    """Gated attention for classes, on bags that are padded to the largest of their batch."""

    def __init__(self, hidden, task, input_dropout):
        super().__init__()
        sets, self.loss = task.data.sets, nn.functional.cross_entropy
        self.bags, self.y = (
            torch.tensor(sets.reals).split(sets.elements().tolist()),
            torch.tensor(task.data.targets).long(),
        )
        self.sizes = torch.tensor(sets.elements())
        layers = [nn.Linear(sets.reals.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()]
        self.features = nn.Sequential(nn.Dropout(input_dropout), *layers)
        self.v, self.u, self.w = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 1, bias=False)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, task.data.target.outputs))

    def forward(self, examples, k=None):
        h = self.features(pad_sequence([self.bags[example] for example in examples.tolist()], batch_first=True))
        padding = torch.arange(h.shape[1]) >= self.sizes[examples, None]
        scores = self.w(self.v(h).tanh() * self.u(h).sigmoid()).masked_fill(padding[..., None], -torch.inf)
        return self.head((scores.softmax(1) * h).sum(1))
