# Heidl et al.: the same functions, with what set size says of the target removed: strictly, and by their scheme.
models: [elman, williams_zipser, lstm97, symmetric]
tasks:
  - {task: max, name: max_strict, equalized: strict}
  - {task: max_abs, name: max_abs_strict, equalized: strict}
  - {task: norm, name: norm_strict, equalized: strict}
  - {task: mean_norm, name: mean_norm_strict, equalized: strict}
  - {task: sum_max2, name: sum_max2_strict, equalized: strict}
  - {task: sum_max2_abs, name: sum_max2_abs_strict, equalized: strict}
  - {task: sum, name: sum_strict, equalized: strict}
  - {task: min_dist, name: min_dist_strict, equalized: strict}
  - {task: min_dist, name: min_dist_equalized, equalized: true}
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
