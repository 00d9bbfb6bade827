# Heidl et al.: the same functions, with each set sorted.
models: [elman, williams_zipser, lstm97, symmetric]
tasks:
  - {task: max, order: sorted}
  - {task: max_abs, order: sorted}
  - {task: norm, order: sorted}
  - {task: mean_norm, order: sorted}
  - {task: sum_max2, order: sorted}
  - {task: sum_max2_abs, order: sorted}
  - {task: sum, order: sorted}
  - {task: min_dist, order: sorted}
trials: 6
epochs: 27
space: {truncate_k: all, batch_size: 128}
variants:
  paper:  # which gives ten runs of each network and a single pass, but no sizes, rates or epochs
    models: [elman, williams_zipser, lstm97]
    epochs: 200
    seeds: 10
    space:
      optimizer: adam
      truncate_k: all
      mc_samples: 1
      weight_decay: 0
      dropout: 0
      depth: 1
