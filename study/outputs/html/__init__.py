"""report.html, with table.md and table.tex beside it.

`page` puts the report together from an `answer` in words for each task, a `grid` of all scores, and `charts`. They
draw on each task's `task_data`.
"""

REPORT = "report.html"
