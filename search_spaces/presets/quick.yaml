# A first look: about two minutes on two cores, with no data to fetch.
models: [deepsets, h_lstm, hats]
tasks:
  - {task: union_sum, m: 3, examples: 5000}
  - {task: unique_count, m: 3, examples: 5000}
trials: 4
epochs: 24
seeds: 3
space:
  hidden_size: {low: 12, high: 32, log: true}
  truncate_k: [2, all]
  mc_samples: [1, 5]
  learning_rate: {low: 0.005, high: 0.04, log: true}
  batch_size: [64]
  cell: [gru]
