"""Running a study: the study file, the search, its record, and the views of it.

From Python, use study.notebook.
"""
