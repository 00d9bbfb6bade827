"""Whether new data is really new to a study, and whether its inputs are like the study's."""

import numpy as np

from study.analysis.intervals import LEVEL
from trainables.data import profile
from trainables.data.schema import Schema
from trainables.readers.new_data import NewData
from trainables.readers.text_table import RECORD, normalize_spelling
from trainables.storage import Arrays, from_array

LEAST_SHIFT = 0.5  # standard deviations of the study's examples
SHOWN = 3


def sentences(
    reference: Arrays, new: NewData, schema: Schema, places: np.ndarray, groups: np.ndarray | None
) -> list[str]:
    """`places` are the scored examples among the new ones, and `groups` holds their groups' names."""
    if "profile/digests" not in reference:
        return ["The folder keeps no summary of the study's data, so overlap and shift were not checked."]
    return [*_overlap(reference, new, places, groups), _shift(reference, new, schema, places)]


def _overlap(reference: Arrays, new: NewData, places: np.ndarray, groups: np.ndarray | None) -> list[str]:
    import pandas as pd

    def among(texts: np.ndarray, key: str) -> np.ndarray:
        ours, theirs = (normalize_spelling(pd.Series(side, dtype=str)) for side in (texts, from_array(reference[key])))
        return (ours.isin(theirs) & (ours != "")).to_numpy()

    names, (digests, owners) = new.names.values.to_numpy()[places], profile.digests(new.sets)
    same_data = np.isin(places, owners[np.isin(digests, reference["profile/digests"])])
    findings = {"hold data that was also in the study": same_data}
    if new.names.name != RECORD:  # Records without names are numbered from 1 in every file.
        findings["have other data, but the name of one in the study"] = among(names, "profile/names") & ~same_data
    if groups is not None:
        findings["belong to groups that were also in the study"] = among(groups, "profile/groups")
    found = [
        f"{rows.sum():,} of {len(names):,} examples {finding}, such as {', '.join(names[rows][:SHOWN])}."
        for finding, rows in findings.items()
        if rows.any()
    ]
    if not found:
        return [f"No example{'' if groups is None else ' or group'} was in the study."]
    return [*found, "An example that the study knew makes the scores too good; leave such ones out."]


def _shift(reference: Arrays, new: NewData, schema: Schema, places: np.ndarray) -> str:
    """An input has shifted if its mean over the examples has moved far, and further than chance would move any."""
    from scipy.special import stdtrit

    means = {
        name: row[places] for name, row in profile.example_means(new.sets, schema, reference["profile/tokens"]).items()
    }
    (count, mean, variance), (new_count, new_mean, new_variance) = reference["profile/moments"], profile.moments(means)
    gap, spread = new_mean - mean, np.sqrt(variance) + 1e-6 * np.abs(mean) + 1e-30
    error = np.sqrt(variance / count.clip(min=1) + np.maximum(variance, new_variance) / new_count.clip(min=1))
    quantile = stdtrit((np.minimum(count, new_count) - 1).clip(min=1), 1 - LEVEL / 2 / len(means))
    shifted = np.flatnonzero(
        (np.abs(gap) > np.maximum(LEAST_SHIFT * spread, quantile * error)) & (count * new_count > 0)
    )
    if not len(shifted):
        return f"None of the {len(means):,} inputs has clearly shifted from the study's."
    most = shifted[(-np.abs(gap / spread)[shifted]).argsort()[:SHOWN]]
    listed = "; ".join(f"{list(means)[i]} from {mean[i]:.3g} to {new_mean[i]:.3g}" for i in most)
    return (
        f"{len(shifted):,} of {len(means):,} inputs have shifted by more than {LEAST_SHIFT} standard deviations of "
        f"the study's examples. The means that moved most: {listed}."
    )
