"""From a study file to a plan: `spec` reads the file, and `plan` loads the data and decides what each pair searches."""
