"""From a table with a row for each bag to sets, whose features stay in the cache."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainables.data import Sets, offsets_of
from trainables.data.origins import Origins
from trainables.data.schema import Dialect, Layout
from trainables.data.stored import StoredBags
from trainables.errors import InputError
from trainables.readers import folders
from trainables.readers.arrays import cache, cells, files, frames
from trainables.readers.arrays.cache import Entry
from trainables.readers.arrays.listing import Listing, Unusable
from trainables.readers.text_table import TextTable


def holds_arrays(path: Path) -> bool:
    """Whether a file or folder is to be read here, and not as a table."""
    suffixes = {name.suffix.lower() for name in (folders.names(path) if path.is_dir() else [path])}
    if path.is_dir() and cells.SUFFIX in suffixes and suffixes.isdisjoint(files.SUFFIXES):
        raise InputError(f"{path}: give one .h5ad file that holds all samples; anndata.concat makes it of several")
    return not suffixes.isdisjoint([cells.SUFFIX, *files.SUFFIXES])


def listing(source: Path | pd.DataFrame, layout: Layout, dialect: Dialect, genes: tuple[str, ...] = ()) -> Listing:
    if isinstance(source, pd.DataFrame):
        return frames.listing(source, layout, dialect)
    if source.suffix.lower() == cells.SUFFIX:
        return cells.listing(source, layout, dialect, genes)
    return files.listing(source, layout, dialect)


@dataclass(frozen=True)
class Bags:
    table: TextTable  # without the bags that cannot be used
    entries: list[Entry]  # of its rows
    folder: Path

    @classmethod
    def read(cls, listing: Listing, table: TextTable, width: int | None = None) -> "Bags":
        """Read the bags of a table's rows. They must have this `width` or, if it is None, the commonest."""
        bags = listing.of(table)
        found = cache.entries(listing, bags)
        widths = Counter(entry.moments.shape[1] for entry in found if isinstance(entry, Entry))
        whose = "the model takes" if width else "most others have"
        width = width or max(widths, key=lambda w: (widths[w], w), default=0)
        problems: dict[str, list[str]] = {}
        for place, (bag, entry) in enumerate(zip(bags, found, strict=True)):
            if isinstance(entry, Entry) and entry.moments.shape[1] != width:
                entry = found[place] = Unusable(f"has {entry.moments.shape[1]:,} features, where {whose} {width:,}")
            if isinstance(entry, Unusable):
                problems.setdefault(str(entry), []).append(bag.name)
        entries = [entry for entry in found if isinstance(entry, Entry)]
        if not entries:
            problem, names = next(iter(problems.items()))
            table.fail(f"no bag can be used; {folders.first_few(names)} {problem}")
        notes = [f"left out, since it {problem}: {', '.join(names)}" for problem, names in problems.items()]
        table = table.without(np.array([isinstance(entry, Unusable) for entry in found]))
        return cls(replace(table, notes=[*table.notes, *notes]), entries, cache.folder_of(listing))

    @property
    def width(self) -> int:
        return self.entries[0].moments.shape[1]

    def notes_on_copies(self, examples: np.ndarray) -> list[str]:
        """Return a note if different examples hold the same array, since one could be tested on the other."""
        rows = pd.DataFrame({"digest": [entry.digest[0] for entry in self.entries], "example": examples})
        shared = rows.index[rows.groupby("digest").example.transform("nunique") > 1]
        if not len(shared):
            return []
        pair = rows.loc[shared].drop_duplicates().sort_values("digest", kind="stable").index[:2]
        such_as = " and ".join(self.table.where(row) for row in pair)
        return [f"{len(shared):,} bags hold the same array as one of another example, such as {such_as}"]

    def as_sets(self, of_bags: Sets, rows: np.ndarray) -> tuple[Sets, Origins]:
        """`of_bags` has one element for each bag, and `rows` has its row of the table. Give each bag its own elements.

        Member sets and bags are sorted by their digests, so that their names and their order cannot matter.
        """
        digests = np.concatenate([self.entries[row].digest for row in rows])
        owners = np.arange(len(of_bags.counts)).repeat(of_bags.counts)
        members = np.lexsort((np.add.reduceat(digests, of_bags.member_offsets[:-1]), owners))
        order = np.lexsort((digests, members.argsort().repeat(of_bags.sizes)))
        entries = [self.entries[row] for row in rows[order]]
        sizes = np.array([len(entry.rows) for entry in entries])
        values, moments = tuple(entry.values for entry in entries), np.stack([entry.moments for entry in entries])
        stored = StoredBags(self.folder, values, offsets_of(sizes), moments, digests[order])
        sets = replace(
            of_bags,
            tokens=of_bags.tokens[order].repeat(sizes, 0),
            reals=of_bags.reals[order].repeat(sizes, 0),
            member_offsets=stored.offsets[offsets_of(of_bags.sizes[members])],
            stored=stored,
        )
        names, file = self.table.files()
        coordinates = None
        if any(len(entry.coordinates) for entry in entries):
            each = (e.coordinates if len(e.coordinates) else np.full((len(e.rows), 2), np.nan) for e in entries)
            coordinates = np.vstack(list(each))
        places = np.concatenate([entry.rows for entry in entries])
        table_row = rows[order].astype(np.int32).repeat(sizes)
        return sets, Origins(names, file[table_row], places, coordinates, table_row)
