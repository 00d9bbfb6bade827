# TCGA lung (features by Chen et al. 2022): adenocarcinoma or squamous cell carcinoma? docs/slides.md has the commands.
tasks:
  - {task: table, name: lung, path: "${STUDY_DATA}/tcga/lung/features", targets: lung_study.csv,
     file: slide_id, example: case_id, member: slide_id, target: oncotree_code}
