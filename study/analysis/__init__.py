"""Scores, intervals, comparisons and verdicts, all from one table of per-example test predictions.

`predictions` defines that table, and `prediction_table` fills it from the record. `estimates` turns a model's
predictions into a score with its sources of chance, `intervals` those into intervals, and `verdicts` into words.
`recommendation` chooses among the models without test data. `summary` puts all of it together for a task.
"""
