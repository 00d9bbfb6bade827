# Heidl et al.: eight functions of a set of numbers, in a fresh order each time.
models: [elman, williams_zipser, lstm97, symmetric]
tasks: [max, max_abs, norm, mean_norm, sum_max2, sum_max2_abs, sum, min_dist]
trials: 6
epochs: 27
space: {truncate_k: all, batch_size: 128}
variants:
  plain:  # without `pairs`, which contain the answers to these two functions
    models: [{model: symmetric, space: {pairs: false}}]
    tasks: [sum_max2, min_dist]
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
