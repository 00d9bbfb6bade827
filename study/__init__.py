"""Running a study. From Python, use study.notebook.

Data goes from `config` (the study file and the plan) through `search` (what trains next) and `compute` (Ray) into the
`record`. `analysis` reads the record, and `outputs` and `console` show what it finds. `driver` ties those together for
one launch. The other modules here are the commands.
"""
