# Two models and a task from own_code.py, which lies beside this file, and an estimator from scikit-learn.
models:
  - deepsets
  - model: own_code:SoftMaximum
    name: soft_maximum
    invariant: true
    space:
      sharpness: {low: 0.1, high: 10, log: true}
  - {model: "own_code:PaddedAttention", name: attention, padded: true, invariant: true}
  - {model: "sklearn.ensemble:ExtraTreesRegressor", name: trees, space: {min_samples_leaf: [5, 20]}}
tasks:
  - {task: "own_code:Median", name: median, size: 7}
  - {task: unique_count, m: 2, examples: 1000}
trials: 2
epochs: 12
seeds: 2
