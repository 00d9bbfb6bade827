# Elephant: does an image, a bag of regions, show one? First run elephant.py, which writes the file.
tasks:
  - {task: table, name: elephant, path: elephant.csv, example: image, target: elephant, folds: 10}
