# Meng et al. 2019, table 2: arithmetic over all elements. Its m = 20 and 40 count four member sets together.
models: [deepsets, mi_cnn, j_lstm, h_lstm, hats, symmetric]
tasks:
  - {task: unique_count, m: 5}
  - {task: unique_sum, m: 5}
  - {task: unique_count, m: 10}
  - {task: unique_sum, m: 10}
trials: 3
epochs: 150
patience: null
space:
  hidden_size: {low: 16, high: 32, log: true}
  truncate_k: all
  mc_samples: [5, 20]
  learning_rate: {low: 0.005, high: 0.03, log: true}
  batch_size: 128
variants:
  paper:
    models: [deepsets, mi_cnn, j_lstm, h_lstm, hats]
    trials: 1
    epochs: 4000
    patience: null
    seeds: 5
    space: {hidden_size: 20, truncate_k: all, mc_samples: 20, learning_rate: 0.001, batch_size: 128, cell: lstm}
