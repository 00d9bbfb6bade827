"""What trains next. `scheduler` decides that, with the help of the other modules. None of them knows Ray.

`suggestions` chooses a trial's hyperparameters, `pruning` stops weak trials, `selection` picks a search's winner,
`retraining` lists the runs that the winner then gets, and `recipes` tells a worker how to train a run.
"""
