"""The learner for neural networks. `learner` is its entry, and the only module here that does not import torch.

`loop` trains an epoch at a time, with `step` for one batch and `monitor` for early stopping. `permutation` draws the
batches, `evaluation` predicts, `cost` counts multiply-adds, `inspection` serves the report, and `fitted` runs an
exported network.
"""
