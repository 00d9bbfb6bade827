# Mutagenesis (Debnath et al. 1991; CC0): molecules hold atoms, and atoms hold bonds.
tasks:
  - task: table
    name: mutagenesis
    path: ${STUDY_DATA}/mutagenesis/data.json
    member: atoms
    element: bonds
    target: mutagenic
    metric: accuracy
    types: {atom_type: category, bond_type: category}
