# MUSK1 (Dietterich, Lathrop and Lozano-Perez 1997; CC BY 4.0): is a molecule, a bag of conformations, a musk?
# The file has no header, so its columns go by number.
tasks:
  - task: table
    name: musk1
    path: ${STUDY_DATA}/musk/clean1.data
    header: false
    example: 1
    target: 169
    folds: 10
