"""The scores that the papers report, for tasks that are run with the papers' options."""

from typing import Any

_MODELS = ("deepsets", "mi_cnn", "j_lstm", "h_lstm", "hats")
_Row = tuple[float | None, ...]  # one score per model, in the order of _MODELS
# Meng et al. 2019, tables 1 and 2, by task and m. Table 2's m counts the elements of all four member sets.
_ARITHMETIC: dict[tuple[str, int], _Row] = {
    ("intersection_binary", 5): (0.742, 0.741, 0.729, 0.736, 0.740),
    ("intersection_sum", 5): (0.765, 0.739, 0.762, 0.763, 0.765),
    ("union_sum", 5): (0.078, 0.425, 0.956, 0.963, 0.996),
    ("intersection_binary", 10): (0.900, 0.904, 0.271, 0.903, 0.904),
    ("intersection_sum", 10): (0.069, 0.071, 0.599, 0.967, 0.998),
    ("union_sum", 10): (0.873, 0.873, 0.870, 0.893, 0.925),
    ("unique_count", 5): (0.432, 0.071, 0.942, 0.988, 0.996),
    ("unique_sum", 5): (0.080, 0.873, 0.955, 0.991, 0.996),
    ("unique_count", 10): (0.858, 0.860, 0.858, 0.892, 0.938),
    ("unique_sum", 10): (0.872, 0.876, 0.872, 0.948, 0.998),
}
_ADAMIC_ADAR: _Row = (None, None, 0.109, 0.107, 0.103)  # table 3
_HYPERLINK: dict[tuple[str, int], _Row] = {  # table 4, by graph and m
    ("wiki_vote", 4): (0.657, 0.526, 0.518, 0.741, 0.740),
    ("cora", 4): (0.676, 0.938, 0.936, 0.945, 0.950),
    ("ppi", 4): (0.731, 0.782, 0.465, 0.910, 0.913),
    ("wiki_vote", 10): (0.638, 0.473, 0.517, 0.743, 0.742),
    ("cora", 10): (0.661, 0.940, 0.938, 0.943, 0.952),
    ("ppi", 10): (0.431, 0.764, 0.410, 0.801, 0.792),
}
_CLOUDS: dict[str, _Row] = {  # table 5
    "cloud_anomaly": (0.553, 0.513, 0.525, 0.602, 0.663),
    "cloud_label_count": (0.306, 0.356, 0.369, 0.357, 0.388),
}


def figures(options: dict[str, Any]) -> dict[str, float]:
    """Return the published score of each kind of model, or {} if no paper used these task options."""
    task, row = options["task"], None
    if task in _CLOUDS:
        as_published = {"shapes": "modelnet40", "points": 2000, "examples": 2000}
        row = _CLOUDS[task] if as_published.items() <= options.items() else None
    elif options.get("examples") != 10_000:
        return {}
    elif task == "min_dist":  # the one figure in the text of Heidl et al.; their others are bars in a chart
        return {} if options["equalized"] else {"lstm97": 0.40}
    elif task == "adamic_adar":
        row = _ADAMIC_ADAR if options["graph"] == "cora" else None
    elif task == "hyperlink":
        row = _HYPERLINK.get((options["graph"], options["m"])) if options["embeddings"] == "whole_graph" else None
    elif isinstance(options.get("m"), int):
        row = _ARITHMETIC.get((task, options["m"]))
    return {model: value for model, value in zip(_MODELS, row or (), strict=False) if value is not None}
