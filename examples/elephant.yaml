# Elephant: does an image, a bag of regions, show one? First run elephant.py, which writes the file.
models: [deepsets, mi_cnn, symmetric]
tasks:
  - {task: table, name: elephant, path: elephant.csv, example: image, target: elephant, folds: 10}
trials: 6
epochs: 50
space:
  hidden_size: {low: 32, high: 128, log: true}
  truncate_k: [all]
  learning_rate: {low: 0.001, high: 0.01, log: true}
