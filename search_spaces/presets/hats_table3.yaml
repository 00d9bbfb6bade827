# Meng et al. 2019, table 3: the Adamic/Adar index on Cora.
models:
  - deepsets
  - mi_cnn
  - j_lstm
  - h_lstm
  - hats
  - {model: symmetric, space: {pairs: false, repeats: false}}
  - {model: symmetric, name: symmetric_repeats, space: {repeats: true}}  # that feature marks the common neighbours
tasks: [adamic_adar]
trials: 6
epochs: 20
space: {hidden_size: {low: 8, high: 32, log: true}, truncate_k: all, mc_samples: 20, batch_size: 128}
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
