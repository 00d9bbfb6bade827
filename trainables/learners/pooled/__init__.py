"""Cheap learners that turn a bag into one row of features. On few examples they often beat networks.

`pooling` and `features` make those rows. `kernel_models` fit them by `ridge` regression, and `tree_models` by a
`forest`. Each regresses on the target's `regression_values`, and calibrates the result on out-of-fold predictions, so
one code path serves classes and numbers. Their exports are plain arrays, which no release of scikit-learn can outdate.
"""
