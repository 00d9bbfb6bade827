"""The networks, one in each file. `trainables.learners` lists them by name. Importing this does not import torch.

A network is an nn.Module that is built as cls(shape, **hyperparameters) and maps a Batch to [examples, outputs].
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """All that a model is told of its task. Sizes are those of the training examples, after truncation."""

    vocabularies: tuple[int, ...]  # the number of codes in each token column
    reals: int
    outputs: int
    typical_elements: float  # the mean number in an example
    typical_members: float
    largest_set: int  # elements in a member set
    most_members: int

    @property
    def typical_size(self) -> float:
        """The mean number of elements in a member set."""
        return self.typical_elements / max(self.typical_members, 1)
