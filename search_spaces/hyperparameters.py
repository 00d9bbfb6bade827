"""Every hyperparameter, declared once. Validation, search spaces and the manual's table follow from this list."""

import bisect
from dataclasses import replace

from search_spaces.declaration import Context, Dimension, Hyperparameter, Numbers, Range, Space

AFFORDABLE_ELEMENTS = 1000  # in the mean example
EPOCH_ELEMENTS = 2_000_000  # Training samples the sets where an epoch would exceed both of these.
WIDE = 256  # With more real columns it can afford fewer elements, down to a quarter.
SET_VALUES = 2**24  # It also samples a single set that has more reals than this, since a step must hold it whole.
LEAST_STEPS = 4  # in an epoch
FEW_EXAMPLES, MANY_REALS = 1000, 16  # A network can memorise so few training examples with so many columns.

NETWORKS = ("network", "padded")
_EARLY = ("elman", "williams_zipser", "lstm97")  # Their initial weights suit small networks only.
_DEEP = ("janossy", "set_transformer", "symmetric")
_GATED = ("j_lstm", "h_lstm", "hats")
# williams_zipser is left out, since it is by definition one layer, whose units include the outputs.
_LAYERED = ("deepsets", "mi_cnn", *_GATED, "elman", "lstm97", *_DEEP)


def _truncations_that_differ(values: Dimension, context: Context) -> Dimension:
    """Keeping as many elements as the largest set has is the same as keeping all."""
    largest = context.largest_set
    if isinstance(values, Range):
        return ["all"] if values.low >= largest else replace(values, high=min(values.high, largest))
    return list(dict.fromkeys(k if isinstance(k, int) and k < largest else "all" for k in values))


def _affordable_truncations(values: Dimension, context: Context) -> Dimension:
    """Keep the smallest number, "all", and the numbers that leave the mean example small enough."""
    assert isinstance(values, list)
    larger = (k for k in values[1:] if not isinstance(k, int) or context.mean_elements(k) <= AFFORDABLE_ELEMENTS)
    return [values[0], *larger]


def _affordable_sample(values: Dimension, context: Context) -> Dimension | None:
    """Sample as many elements of a member set as training can afford, if it cannot afford them all."""
    # A user's own model may add up its elements, and would not know that it sees only a sample of them.
    if context.own_model or "truncate_k" in context.given:
        return None
    most = max(AFFORDABLE_ELEMENTS, EPOCH_ELEMENTS / context.examples) * WIDE / min(max(context.reals, WIDE), 4 * WIDE)
    largest = min(context.largest_set, max(SET_VALUES // max(context.reals, 1), AFFORDABLE_ELEMENTS))
    k = max(1, bisect.bisect_right(range(1, largest + 1), most, key=context.mean_elements))
    return [k] if k < context.largest_set else None


def _one_pass_unless_random(values: Dimension, context: Context) -> Dimension:
    truncations = context.space["truncate_k"]
    choices = [truncations.low] if isinstance(truncations, Range) else truncations
    return values if any(context.is_random({"truncate_k": k}) for k in choices) else [1]


def _batches_that_fill_an_epoch(values: Dimension, context: Context) -> Dimension:
    """Keep the two largest sizes that give an epoch enough steps, or else the smallest."""
    assert isinstance(values, list)
    fitting = [size for size in values if isinstance(size, int) and size * LEAST_STEPS <= context.examples]
    return [*fitting[-2:]] or values[:1]


def _only_with_few_wide_examples(values: Dimension, context: Context) -> Dimension | None:
    return values if context.examples < FEW_EXAMPLES and context.reals >= MANY_REALS else None


def _optimizers_that_may_win(values: Dimension, context: Context) -> Dimension | None:
    """Where SOAP is a default at all, Adam has a chance only on few examples, which either can memorise."""
    if values == ["adam"]:
        return None
    return values if context.examples < FEW_EXAMPLES else ["soap"]


def _only_if_given(values: Dimension, context: Context) -> None:
    return None


def _no_members_in_plain_sets(values: Dimension, context: Context) -> Dimension:
    if context.most_members > 1 or isinstance(values, Range):
        return values
    return list(dict.fromkeys("none" if way == "members" else way for way in values))


HYPERPARAMETERS = (
    Hyperparameter(
        "hidden_size",
        "width of every layer",
        stage="model",
        learners=NETWORKS,
        allowed=Numbers(int, ge=1, le=4096),
        default=Range(8, 128, log=True),
        default_for={
            **dict.fromkeys(_EARLY, Range(4, 32, log=True)),
            **dict.fromkeys(_DEEP, Range(16, 128, log=True)),
            "set_transformer": Range(16, 64, log=True),
        },
    ),
    Hyperparameter(
        "truncate_k",
        "elements kept of each member set after permuting, in training and inference",
        stage="inference",
        learners=NETWORKS,
        allowed=Numbers(int, ge=1, words=("all",)),
        default=[4, 16, 64, 256, "all"],
        restrict=_truncations_that_differ,
        suit=_affordable_truncations,
    ),
    Hyperparameter(
        "train_k",
        "elements sampled of each member set in training only; prediction sees all that `truncate_k` keeps",
        stage="training",
        learners=NETWORKS,
        allowed=Numbers(int, ge=1, words=("all",)),
        default=["all"],
        neutral="all",
        suit=_affordable_sample,
    ),
    Hyperparameter(
        "mc_samples",
        "permutations that one prediction averages",
        stage="inference",
        learners=NETWORKS,
        allowed=Numbers(int, ge=1, le=1000),
        default=[1, 5, 20],
        neutral=1,
        restrict=_one_pass_unless_random,
        condition=lambda params, context: context.is_random(params),
    ),
    Hyperparameter(
        "optimizer",
        "`soap` is Adam in the eigenbases of each weight matrix's gradients",
        stage="training",
        learners=NETWORKS,
        allowed=("adam", "soap"),
        default=["adam"],
        default_for={name: ["soap", "adam"] for name in ("deepsets", "mi_cnn", *_GATED, "elman", "williams_zipser")},
        neutral="adam",
        suit=_optimizers_that_may_win,
    ),
    Hyperparameter(
        "learning_rate",
        "the optimizer's peak rate",
        stage="training",
        learners=NETWORKS,
        allowed=Numbers(float, gt=0),
        default=Range(1e-3, 5e-2, log=True),
        default_for={**dict.fromkeys(_DEEP, Range(5e-4, 1e-2, log=True)), "padded": Range(1e-4, 1e-2, log=True)},
    ),
    Hyperparameter(
        "batch_size",
        "examples in a training step",
        stage="training",
        learners=NETWORKS,
        allowed=Numbers(int, ge=1, le=100_000),
        default=[16, 32, 128],
        suit=_batches_that_fill_an_epoch,
    ),
    Hyperparameter(
        "input_dropout",
        "share of real inputs hidden in each training step",
        stage="training",
        learners=NETWORKS,
        allowed=Numbers(float, ge=0, lt=1),
        default=[0.0, 0.25, 0.5],
        neutral=0.0,
        restrict=lambda values, context: values if context.reals else None,
        suit=_only_with_few_wide_examples,
    ),
    Hyperparameter(
        "weight_decay",
        "decoupled decay, as in AdamW: each step shrinks all weights by this times the learning rate",
        stage="training",
        learners=NETWORKS,
        allowed=Numbers(float, ge=0),
        default=[0.0],
        neutral=0.0,
        suit=_only_if_given,
    ),
    Hyperparameter(
        "dropout",
        "share of hidden units hidden in each training step",
        stage="model",
        learners=_LAYERED,
        allowed=Numbers(float, ge=0, lt=1),
        default=[0.0],
        neutral=0.0,
        suit=_only_if_given,
    ),
    Hyperparameter(
        "depth",
        "hidden layers of each perceptron, or recurrent or attention layers of each level",
        stage="model",
        learners=_LAYERED,
        allowed=Numbers(int, ge=1, le=16),
        default=[1],
        neutral=1,
        suit=_only_if_given,
    ),
    Hyperparameter(
        "cell", "the recurrent cell", stage="model", learners=_GATED, allowed=("lstm", "gru"), default=["lstm", "gru"]
    ),
    Hyperparameter(
        "arity",
        "elements in a tuple",
        stage="model",
        learners=("janossy",),
        allowed=Numbers(int, ge=1, le=3),
        default=[1, 2, 3],
    ),
    Hyperparameter(
        "pooling",
        "`extremes` are max and min, and `moments` are sum, mean and spread",
        stage="model",
        learners=("symmetric",),
        allowed=("extremes", "moments", "all"),
        default=["extremes", "moments", "all"],
    ),
    Hyperparameter(
        "deviation",
        "the levels at which a row also sees its distance from its set's mean",
        stage="model",
        learners=("symmetric",),
        allowed=("none", "members", "both"),
        default=["none", "members", "both"],
        restrict=_no_members_in_plain_sets,
    ),
    Hyperparameter(
        "pairs",
        "also pool sums and gaps of pairs of elements",
        stage="model",
        learners=("symmetric",),
        allowed=(False, True),
        default=[False, True],
    ),
    Hyperparameter(
        "repeats",
        "an element also sees how often its tokens occur",
        stage="model",
        learners=("symmetric",),
        allowed=(False, True),
        default=[False, True],
        restrict=lambda values, context: values if context.tokens else None,
    ),
    Hyperparameter(
        "statistics",
        "`mean` is each column's mean; `all` adds its extremes and spread, and the sets' sizes",
        stage="model",
        learners=("pooled_linear", "pooled_kernel"),
        allowed=("blend", "mean", "all"),
        default=["blend", "mean", "all"],
    ),
    Hyperparameter(
        "penalty",
        "of ridge regression, relative to the kernel's variance",
        stage="model",
        learners=("kernel",),
        allowed=Numbers(float, ge=1e-6, words=("blend",)),
        default=["blend"],
    ),
    Hyperparameter(
        "kernel_width",
        "two examples at the typical distance have a similarity of exp(-`kernel_width`)",
        stage="model",
        learners=("pooled_kernel", "random_projections"),
        allowed=Numbers(float, gt=0, words=("blend",)),
        default=["blend"],
    ),
    Hyperparameter(
        "trees",
        "the number of trees in the forest",
        stage="model",
        learners=("trees",),
        allowed=Numbers(int, ge=1, le=10_000),
        default=[300],
        default_for={"element_trees": [100]},
    ),
    Hyperparameter(
        "leaf_size",
        "the least examples or elements in a leaf; three times as many where the target is a number",
        stage="model",
        learners=("trees",),
        allowed=Numbers(int, ge=1),
        default=[2, 5, 20],
        default_for={"pooled_trees": [1, 5, 20]},
    ),
)


def declared_for(name: str | None, family: str) -> dict[str, Hyperparameter]:
    """Return a learner's hyperparameters by name, each with that learner's default. A user's own has no `name`."""
    found = {}
    for declared in HYPERPARAMETERS:
        if name in declared.learners or family in declared.learners:
            defaults = (declared.default_for[key] for key in (name, family) if key and key in declared.default_for)
            found[declared.name] = replace(declared, default=next(defaults, declared.default))
    return found


def space_for(hyperparameters: dict[str, Hyperparameter], given: Space, context: Context) -> Space:
    """Return what a pair searches: the given values or else the defaults, as far as they can matter on its data."""
    space: Space = {}
    for name, declared in hyperparameters.items():
        values = declared.dimension(given.get(name, declared.default), replace(context, space=space))
        if values is not None:
            space[name] = values
    return space
