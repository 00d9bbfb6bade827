"""The study folder, and the record in it, which is a study's one source of truth. Only the driver writes it.

The record has three parts: the `manifest` (study.json), the runs (optuna.db), and arrays in .npz files. `store` reads
and writes all three. `growth` decides how an edited study file continues a folder, and `format1` handles old folders.
"""
