"""Bags that come as arrays: a folder with a file for each, or the samples of one .h5ad file.

`files`, `cells` and `frames` make a `listing`: a table with a row for each bag, which is joined to the labels like any
other. `cache` then reads those that are needed, and `bags` makes them into sets.
"""
