"""An epoch of gated attention on TCGA lung against torchmil's ABMIL of the same size. It needs STUDY_DATA."""

import tempfile
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence
from torchmil.models import ABMIL

from benchmarks.good_model import planned
from benchmarks.plain import PlainAttention
from benchmarks.steps import race
from trainables.data.preprocessing import prepare
from trainables.learners import LEARNERS
from trainables.learners.training import Recipe
from trainables.runtime import configure_process

BATCH = 32


class Theirs(PlainAttention):
    """It has our layers before and after the attention, and a batch is padded as torchmil's own loader pads it."""

    def __init__(self, hidden, task):
        super().__init__(hidden, task, 0)
        self.abmil = ABMIL(self.bags[0].shape[1:], att_dim=hidden, gated=True, feat_ext=self.features[1:])
        self.abmil.classifier = self.head
        del self.v, self.u, self.w

    def forward(self, examples, k=None):
        x = pad_sequence([self.bags[example] for example in examples.tolist()], batch_first=True)
        return self.abmil(x, torch.arange(x.shape[1]) < self.sizes[examples, None])


def compare(task, hidden):
    def epoch_of_ours(**given):
        params = {"batch_size": BATCH, "truncate_k": "all", "mc_samples": 1, "learning_rate": 1e-3, **given}
        training = LEARNERS["mi_cnn"].start(task, Recipe(params, {"hidden_size": hidden}, 100, None, seed=0))
        return lambda: training.train_epoch(10)

    theirs, examples = Theirs(hidden, task), torch.tensor(task.data.train)
    optimizer = torch.optim.Adam(theirs.parameters(), fused=True)
    contestants = [epoch_of_ours(), epoch_of_ours(optimizer="soap"), epoch_of_ours(input_dropout=0.5)]
    adam, soap, dropout, abmil = race([*contestants, lambda: theirs.train_epoch(optimizer, examples, BATCH)], 8)
    print(
        f"| {hidden} | {adam * 1e3:.0f} | {abmil * 1e3:.0f} | {abmil / adam:.1f}x | {abmil / soap:.1f}x "
        f"| {dropout / adam - 1:+.0%} |"
    )


def main():
    configure_process()
    with tempfile.TemporaryDirectory() as scratch:
        task = prepare(planned("lung", Path(scratch), {}).datasets["t"])
    print("| hidden | ours, ms | ABMIL, ms | ratio | with SOAP | input dropout |\n|--:|--:|--:|--:|--:|--:|")
    for hidden in (24, 128):
        compare(task, hidden)


if __name__ == "__main__":
    main()
