"""The settings of each learner's first trials. They are usually sound, so that even a tiny budget gives a fair result.

Each value is moved to the nearest one that the pair's space allows. What is not named here is drawn at random.
"""

from search_spaces.declaration import Value

Settings = dict[str, Value]
STEPS_PER_EPOCH = 64  # This sets the first trial's batch size.

_USUAL: Settings = {
    "hidden_size": 24,
    "truncate_k": "all",
    "mc_samples": 5,
    "learning_rate": 0.02,
    "optimizer": "soap",
    "cell": "lstm",
    "input_dropout": 0.5,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "depth": 1,
}
# Where the answers that matter are rare, this often gets further.
_SMALL_BATCHES: Settings = {**_USUAL, "cell": "gru", "learning_rate": 0.01, "batch_size": 32}
_SLOWER: Settings = {**_USUAL, "hidden_size": 48, "learning_rate": 0.004, "optimizer": "adam"}

# By the name of a learner or a family.
INITIAL_TRIALS: dict[str, list[Settings]] = {
    "network": [_USUAL],
    **{name: [_USUAL, _SMALL_BATCHES] for name in ("h_lstm", "hats")},
    "padded": [{**_SLOWER, "learning_rate": 0.001}],
    "kernel": [{"statistics": "blend", "penalty": "blend", "kernel_width": "blend"}],
    "pooled_trees": [{"leaf_size": 1}],
    "element_trees": [{"leaf_size": 2}],
    "janossy": [{**_SLOWER, "arity": 2}],
    "set_transformer": [{**_SLOWER, "hidden_size": 32}],
    "symmetric": [
        {**_SLOWER, "pooling": "extremes", "deviation": "members", "pairs": False, "repeats": False},
        {**_SLOWER, "learning_rate": 0.008, "pooling": "all", "deviation": "none", "pairs": True, "repeats": True},
    ],
}


def initial_trials(name: str | None, family: str, examples: int) -> list[Settings]:
    trials = INITIAL_TRIALS.get(name or family) or INITIAL_TRIALS.get(family, [])
    return [{"batch_size": examples // STEPS_PER_EPOCH} | settings for settings in trials]
