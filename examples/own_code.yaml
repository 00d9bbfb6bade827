# A model and a task from own_code.py, which lies beside this file.
models:
  - deepsets
  - model: own_code:SoftMaximum
    name: soft_maximum
    invariant: true
    space:
      sharpness: {low: 0.1, high: 10, log: true}
tasks:
  - {task: "own_code:Median", name: median, size: 7}
  - {task: unique_count, m: 2, examples: 1000}
trials: 3
epochs: 12
seeds: 2
