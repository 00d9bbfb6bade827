"""All that is made from the record, and can be made again: CSV files, exported models, the report and MLflow.

`updater` keeps them in step with the record during a launch.
"""

# This file exists while the outputs may lag behind the record: during a launch, and after one that was killed.
BEHIND = ".outputs-behind"
