import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tests.trainables.readers.cohorts import cohort, load, save
from trainables.data.schema import Dialect
from trainables.errors import InputError
from trainables.readers import new_data

SLIDES, LABELS = cohort()
ORDER = np.random.default_rng(0).permutation(sum(map(len, SLIDES.values())))  # The samples' cells are mingled.
VALUES = np.vstack(list(SLIDES.values())).astype(np.float32)[ORDER]
OBS = LABELS.loc[LABELS.index.repeat(list(map(len, SLIDES.values())))].iloc[ORDER].assign(counts=VALUES[:, 0])
ROLES = {"example": "case_id", "member": "slide_id", "target": "sick"}


def write(path, obs=OBS, x=VALUES, genes=None, **others):
    obs = obs.set_axis(pd.Index([f"cell{i}" for i in range(len(obs))], dtype=object))
    obs = obs.astype(dict.fromkeys(obs.select_dtypes("str"), object)).apply(as_anndata_writes)
    var = pd.DataFrame(index=pd.Index([f"gene{i}" for i in genes or range(x.shape[1])], dtype=object))
    with pd.option_context("future.infer_string", False):
        anndata.AnnData(x, obs, var, **others).write_h5ad(path)
    return path


def as_anndata_writes(column):
    return (
        column.astype(pd.CategoricalDtype(pd.Index(column.dropna().unique(), object)))
        if column.dtype == object
        else column
    )


@pytest.mark.parametrize(
    ("content", "features"),
    [
        ({}, None),
        ({"x": sparse.csr_matrix(VALUES)}, "X"),
        ({"x": 0 * VALUES, "layers": {"scaled": sparse.csc_matrix(VALUES)}}, "scaled"),
        ({"x": VALUES[:, :2], "obsm": {"X_pca": VALUES}}, "X_pca"),
    ],
)
def test_it_gives_the_same_data_as_a_folder(content, features, tmp_path):
    expected = load(**save(tmp_path, SLIDES, LABELS), attributes=("age",)).fingerprint()
    path = write(tmp_path / "cells.h5ad", **content)
    assert load(path=path, features=features, attributes=("age",), **ROLES).fingerprint() == expected


def test_the_patients_and_their_targets_can_come_from_a_second_file(tmp_path):
    folder = save(tmp_path, SLIDES, LABELS)
    path = write(tmp_path / "cells.h5ad", OBS[["slide_id"]])
    assert load(path=path, targets=folder["targets"], **ROLES).fingerprint() == load(**folder).fingerprint()


def test_an_element_is_known_by_its_row_in_the_file_and_has_its_spatial_coordinates(tmp_path):
    obs = OBS.assign(case_id=OBS.case_id.where(np.arange(len(OBS)) != 3), sick=OBS.sick.where(VALUES[:, 5] < 1))
    data = load(path=write(tmp_path / "cells.h5ad", obs, obsm={"spatial": 10 * VALUES[:, :2]}), **ROLES)
    stored, rows = data.sets.stored, data.origins.row
    assert (np.vstack(list(map(stored.values, range(len(stored.bags))))) == VALUES[rows]).all()
    assert (data.origins.coordinates == 10 * VALUES[rows, :2]).all() and set(range(len(OBS))) - set(rows) == {3}
    assert 'cell 3 left out: no value of "case_id"' in data.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "counts"}, '"counts" has several values within one sample'),
        ({"features": "X_umap"}, 'unknown matrix "X_umap"'),
        ({"features": "both"}, "write layers/both or obsm/both"),
        ({"example": "case", "member": None}, 'unknown column "case"'),
        ({"example": None, "member": None}, "set example to the column of obs"),
    ],
)
def test_a_mistake_is_named(options, message, tmp_path):
    path = write(tmp_path / "cells.h5ad", layers={"both": VALUES}, obsm={"both": VALUES})
    with pytest.raises(InputError, match=message):
        load(path=path, **ROLES | options)


def test_new_data_gives_the_studys_genes_whatever_their_order_and_company(tmp_path):
    data = load(path=write(tmp_path / "cells.h5ad"), **ROLES)
    other = write(tmp_path / "other.h5ad", x=np.hstack([VALUES, VALUES[:, :1]])[:, ::-1].copy(), genes=range(6, -1, -1))
    assert (
        new_data.read(other, None, data.schema, False, Dialect()).sets.stored.digests == data.sets.stored.digests
    ).all()
    with pytest.raises(InputError, match="needs 1 genes that it lacks: gene0"):
        new_data.read(write(tmp_path / "short.h5ad", genes=range(1, 7)), None, data.schema, False, Dialect())


def test_a_file_that_is_cut_short_is_named(tmp_path):
    path = write(tmp_path / "cells.h5ad")
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="cut short"):
        load(path=path, **ROLES)
