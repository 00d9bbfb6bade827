"""Scores, intervals, comparisons and verdicts, all from one table of per-example test predictions.

`collection` fills the table of `predictions` from the record. `estimates` turns a model's predictions into a score
with its sources of chance, `intervals` into intervals, and `verdicts` into words. `recommendation` chooses among
models without test data, and `summary` puts all of it together for a task.
"""
