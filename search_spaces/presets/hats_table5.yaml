# Meng et al. 2019, table 5: scenes of point clouds. The paper has shapes: modelnet40.
models: [deepsets, mi_cnn, j_lstm, h_lstm, hats, symmetric]
tasks: [cloud_anomaly, cloud_label_count]
trials: 4
epochs: 27
space: {hidden_size: {low: 16, high: 48, log: true}, truncate_k: 40, mc_samples: 10}
variants:
  counting:  # Ten times the scenes, at the settings with which hats won on validation.
    models: [j_lstm, h_lstm, hats]
    tasks: [{task: cloud_label_count, examples: 20000}]
    trials: 1
    epochs: 8
    seeds: 1
    space: {hidden_size: 24, truncate_k: 40, mc_samples: 3, cell: gru, learning_rate: 0.01}
  paper:
    models: [deepsets, mi_cnn, j_lstm, h_lstm, hats]
    tasks: [{task: cloud_anomaly, shapes: modelnet40}, {task: cloud_label_count, shapes: modelnet40}]
    trials: 1
    epochs: 2000
    patience: null
    seeds: 5
    space:
      optimizer: adam
      hidden_size: 20
      truncate_k: all
      mc_samples: 20
      learning_rate: 0.001
      batch_size: 32
      cell: lstm
      weight_decay: 0
      dropout: 0
      depth: 1
