"""report.html, with table.md and table.tex beside it.

`page` puts the report together from an `answer` in words for each task, a `grid` of all scores, `prediction_charts`,
other `charts` and a paragraph of `methods`. They draw on each task's `task_data`.
"""

REPORT = "report.html"
