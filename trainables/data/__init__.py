"""A task's examples as NumPy arrays, with their splits and their preprocessing."""

from trainables.data.dataset import LEAST_OF_A_CLASS, Dataset, Kind, Split
from trainables.data.sets import Sets, offsets_of, sum_between, truncation

__all__ = ["LEAST_OF_A_CLASS", "Dataset", "Kind", "Sets", "Split", "offsets_of", "sum_between", "truncation"]
