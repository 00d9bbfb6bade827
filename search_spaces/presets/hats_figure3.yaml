# Meng et al. 2019, figure 3: anomaly detection by the size of the clouds, and by truncation of the largest.
models: [j_lstm, h_lstm, hats]
tasks:
  - {task: cloud_anomaly, points: 5}
  - {task: cloud_anomaly, points: 10}
  - {task: cloud_anomaly, points: 2000}
trials: 2
epochs: 27
space: {hidden_size: 24, truncate_k: 40, mc_samples: 10}
variants:
  truncated:
    models:
      - {model: hats, name: hats_k5, space: {truncate_k: 5}}
      - {model: hats, name: hats_k20, space: {truncate_k: 20}}
    tasks: [cloud_anomaly]
  paper:
    trials: 8
    epochs: 2000
    patience: null
    seeds: 5
    space:
      optimizer: adam
      hidden_size: 20
      truncate_k: [50, 200, 500, all]
      mc_samples: 20
      learning_rate: 0.001
      batch_size: 32
      cell: lstm
      weight_decay: 0
      dropout: 0
      depth: 1
