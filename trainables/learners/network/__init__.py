"""The learner for neural networks. `learner` is its entry, and the only module here that does not import torch.

`loop` runs a training, with a `trainer` for each network's epochs, `step` for one batch, `monitor` for early stopping
and `committee` to average networks. `permutation` draws the batches, `evaluation` predicts, `cost` counts
multiply-adds, `inspection` serves the report, and `fitted` runs an exported network. On a GPU, `transfer` sends each
batch and `graphs` replays the step. A step uses `optimizers` and `input_dropout`.
"""
