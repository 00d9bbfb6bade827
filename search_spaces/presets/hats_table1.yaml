# Meng et al. 2019, table 1: arithmetic in which member sets interact.
models: [deepsets, mi_cnn, j_lstm, h_lstm, hats, {model: symmetric, space: {pairs: false, repeats: false}}]
tasks:
  - {task: intersection_binary, m: 5}
  - {task: intersection_sum, m: 5}
  - {task: union_sum, m: 5}
  - {task: intersection_binary, m: 10}
  - {task: intersection_sum, m: 10}
  - {task: union_sum, m: 10}
trials: 6
epochs: 60
space: {hidden_size: {low: 16, high: 48, log: true}, truncate_k: all}
variants:
  paper:
    models: [deepsets, mi_cnn, j_lstm, h_lstm, hats]
    trials: 1
    epochs: 4000
    patience: null
    seeds: 5
    space:
      optimizer: adam
      hidden_size: 20
      truncate_k: all
      mc_samples: 20
      learning_rate: 0.001
      batch_size: 128
      cell: lstm
      weight_decay: 0
      dropout: 0
      depth: 1
