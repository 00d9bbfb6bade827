"""The columns of summary.csv and trials.csv. Hyperparameters become columns too, so none may have such a name."""

SUMMARY = (
    *("test_mean", "test_std", "constant_baseline", "size_baseline", "accuracy", "correlation"),
    *("permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"),
    *("permutation_variance_members", "flip_share", "balanced_accuracy", "auroc", "mae", "mse"),
    *("standard_error", "val_score", "cost", "seeds"),
)
SUMMARY_AFTER_SETTINGS = (
    *("recommended", "test_low", "test_high", "nested_mean", "nested_low", "nested_high"),
    *("average_precision", "log_loss", "poisson", "exported_score", "selection_score", "failed_seeds"),
    *(f"{other}_difference{end}" for other in ("constant", "size", "recommended") for end in ("", "_low", "_high")),
    *("notes", "selection_loss", "c_index"),
)
TRIAL = ("val_score", "epochs", "train_seconds", "seconds", "cost", "seed", "error", "selection_loss", "device")
RESERVED = {"task", "model", "fold", "trial", "state", "metric", "verdict", *SUMMARY, *SUMMARY_AFTER_SETTINGS, *TRIAL}
