"""What a study does where its file says nothing: its models, its budget, and whether it cross-validates inside a fold.

Every rule looks at the data's size and shape alone.
"""

from search_spaces.declaration import Context

POOLED = ("pooled_linear", "pooled_kernel", "pooled_trees")
ELEMENTWISE = ("element_trees", "mean_embedding", "random_projections")
CANDIDATES = (*POOLED, *ELEMENTWISE, "mi_cnn", "symmetric", "hats", "ensemble")

FEW_VALIDATION, VERY_FEW_VALIDATION = 1000, 200  # examples
MANY_TRAINING = 20_000  # examples; several fits of so many cost more than a steadier choice is worth
MOST_ELEMENTS = 5_000_000  # in all training examples; beyond it, only networks look at single elements, by sampling
SMALL_DATA_BUDGET = {"trials": 1, "seeds": 1, "epochs": 15, "patience": 8}
ENOUGH_FOR_A_NETWORK = 400  # training examples; with fewer, a network adds nothing to the ensemble


def inner_folds(training: int, validation: int) -> int:
    """Cross-validate where the validation examples are few, and the training examples would add many. 1 means no."""
    if validation >= FEW_VALIDATION or not 2 * validation < training < MANY_TRAINING:
        return 1
    return 5 if validation < VERY_FEW_VALIDATION else 3


def models(context: Context, small: bool) -> list[str]:
    """Return the CANDIDATES that suit a task. It is `small` if it has inner cross-validation."""
    chosen = list(POOLED)
    if context.examples * context.mean_elements(context.largest_set) <= MOST_ELEMENTS:
        chosen += ELEMENTWISE
    if context.examples >= ENOUGH_FOR_A_NETWORK or not small:
        chosen.append("mi_cnn")
    if not small:
        chosen += ["symmetric", "hats"] if context.most_members > 1 else ["symmetric"]
    return [*chosen, "ensemble"]
