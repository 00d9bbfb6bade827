# Meng et al. 2019, table 2: arithmetic over all elements. Its m = 20 and 40 count four member sets together.
models: [deepsets, mi_cnn, j_lstm, h_lstm, hats, {model: symmetric, space: {pairs: false, repeats: false}}]
tasks:
  - {task: unique_count, m: 5}
  - {task: unique_sum, m: 5}
  - {task: unique_count, m: 10}
  - {task: unique_sum, m: 10}
trials: 6
epochs: 60
space: {hidden_size: {low: 16, high: 48, log: true}, truncate_k: all}
variants:
  counts:  # unique_sum is the union_sum of table 1
    tasks: [{task: unique_count, m: 5}, {task: unique_count, m: 10}]
  long:
    models: [hats]
    tasks: [{task: unique_count, name: unique_count_m_10, m: 10}, {task: unique_sum, name: unique_sum_m_10, m: 10}]
    trials: 1
    epochs: 300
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
