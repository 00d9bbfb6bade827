"""One .h5ad file, in which the cells of a sample are a bag. Columns of `obs` name the samples."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from trainables.data.schema import Dialect, Layout
from trainables.errors import InputError, unknown
from trainables.readers import folders, records
from trainables.readers.arrays.listing import MOST_FEATURES, Bag, Content, Listing, version_of
from trainables.readers.arrays.samples import by_sample
from trainables.readers.text_table import Column, TextTable
from trainables.storage import cache_folder

SUFFIX, COORDINATES = ".h5ad", "spatial"
BLOCK_VALUES = 2**24


def listing(path: Path, layout: Layout, dialect: Dialect, wanted: tuple[str, ...] = ()) -> Listing:
    """The table has those columns of `obs` that are the same for all cells of a sample.

    If a model has `wanted` genes, the bags have just those, in its order.
    """
    cells = _obs(path, dialect)
    keys = [str(name) for name in (layout.example, layout.member) if cells.find(name)]
    if not keys:
        if layout.example:
            cells[layout.example]  # This fails, and names the columns that there are.
        cells.fail("set example to the column of obs that names each cell's sample")
    table, samples = by_sample(cells, keys)
    order = np.concatenate([rows for _, rows in samples])
    genes = _genes(path, layout)
    columns = _places_of(wanted, genes, path) if wanted and wanted != genes else None
    matrix, version, start, bags = _Matrix(path, layout, len(cells), order, columns), version_of(path), 0, []
    for name, rows in samples:
        read = partial(matrix.read, slice(start, start := start + len(rows)))
        bags.append(Bag(name, f"{version} {hashlib.sha256(rows.tobytes()).hexdigest()}", read))
    source = (str(path.resolve()), layout.features, layout.coordinates, keys, None if columns is None else wanted)
    return Listing(table, bags, repr(source), genes)


def _genes(path: Path, layout: Layout) -> tuple[str, ...]:
    """Return the names of the matrix's columns. An entry of `obsm` has none."""
    import h5py
    from anndata.io import read_elem

    with h5py.File(path) as file:
        name = _find(file, layout.features or "X").name
        return (
            () if name.startswith("/obsm") else tuple(read_elem(file["raw/var" if name == "/raw/X" else "var"]).index)
        )


def _places_of(wanted: tuple[str, ...], genes: tuple[str, ...], path: Path) -> np.ndarray:
    places = {name: place for place, name in enumerate(genes)}
    if missing := [name for name in wanted if name not in places]:
        raise InputError(f"{path}: the model needs {len(missing):,} genes that it lacks: {folders.first_few(missing)}")
    if len(places) < len(genes) or len(set(wanted)) < len(wanted):
        raise InputError(f"{path}: its genes are not the study's, and some names repeat; make var_names unique")
    return np.array([places[name] for name in wanted])


def _obs(path: Path, dialect: Dialect) -> TextTable:
    import h5py

    try:
        from anndata.io import read_elem
    except ImportError as error:
        raise InputError(f"{path}: reading it needs anndata; install this package with its extra [cells]") from error
    try:
        with h5py.File(path) as file:
            obs = records.from_frame(read_elem(file["obs"]).reset_index(drop=True))
    except (OSError, KeyError) as error:
        raise InputError(f"{path}: it is cut short, damaged or not written by anndata") from error
    columns = [Column.of(path, name, values) for name, values in zip(obs.column_names, obs.columns, strict=True)]
    return TextTable.of(path, columns, np.arange(len(obs)), dialect, "cell")


@dataclass(frozen=True)
class _Matrix:
    path: Path
    layout: Layout
    cells: int
    order: np.ndarray  # the cells that have a sample, sample after sample
    columns: np.ndarray | None  # those to keep, if not all

    def read(self, span: slice) -> Content:
        values, coordinates = self._by_sample
        return Content(values[span], None if coordinates is None else coordinates[self.order[span]], self.order[span])

    @cached_property
    def _by_sample(self) -> tuple[np.ndarray, np.ndarray | None]:
        """A sample's cells can lie anywhere in the file. So it is read once, in blocks, into a temporary file."""
        import h5py
        from anndata.io import read_elem

        places = np.full(self.cells, -1)
        places[self.order] = np.arange(len(self.order))
        with h5py.File(self.path) as file, tempfile.TemporaryFile(dir=cache_folder()) as scratch:
            width, read = _row_reader(_find(file, self.layout.features or "X"))
            kept = width if self.columns is None else len(self.columns)
            if kept > MOST_FEATURES:
                advice = "keep fewer genes, or name an embedding under features"
                raise InputError(f"{self.path}: it has {kept:,} features, and the limit is {MOST_FEATURES:,}; {advice}")
            values = np.memmap(scratch, np.float32, shape=(len(self.order), kept))
            for start in range(0, self.cells, step := max(1, BLOCK_VALUES // width)):
                targets = places[start : start + step]
                block = read(slice(start, start + len(targets)))[targets >= 0]
                values[targets[targets >= 0]] = block if self.columns is None else block[:, self.columns]
            names = self.layout.coordinates or [name for name in [COORDINATES] if f"obsm/{name}" in file]
            return values, np.asarray(read_elem(_find(file, names[0]))) if names else None


def _find(file: Any, name: str) -> Any:
    known = [place for place in ("X", "raw/X") if place in file]
    known += [f"{group}/{entry}" for group in ("layers", "obsm") for entry in file.get(group, ())]
    found = [place for place in known if name == place] or [p for p in known if name == p.partition("/")[2]]
    if len(found) > 1:
        raise InputError(f'{file.filename}: "{name}" is both a layer and in obsm; write {" or ".join(found)}')
    if not found:
        raise InputError(f"{file.filename}: {unknown('matrix', name, known, 'it has')}")
    return file[found[0]]


def _row_reader(element: Any) -> tuple[int, Callable[[slice], np.ndarray]]:
    """Return a matrix's width, and a function that reads some of its rows. Dense and CSR ones are read in parts."""
    from anndata.io import read_elem
    from scipy.sparse import csr_array

    encoding = element.attrs.get("encoding-type")
    if encoding not in ("csr_matrix", "csc_matrix"):
        dense = read_elem(element).to_numpy() if encoding == "dataframe" else element
        return dense.shape[1], dense.__getitem__
    width = int(element.attrs["shape"][1])
    if encoding == "csc_matrix":
        whole = read_elem(element).tocsr()
        return width, lambda rows: whole[rows].toarray()

    def read(rows: slice) -> np.ndarray:
        starts = element["indptr"][rows.start : rows.stop + 1]
        data, columns = (element[name][starts[0] : starts[-1]] for name in ("data", "indices"))
        return csr_array((data, columns, starts - starts[0]), (len(starts) - 1, width)).toarray()

    return width, read
