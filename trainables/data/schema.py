"""How a file is laid out and what its columns mean. Importing this does not import pandas."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

from trainables.errors import InputError

FieldType = Literal["number", "boolean", "date", "category"]
PLAIN_NUMBER = r"0|-?[1-9]\d{0,14}"  # a number that any program reads and writes back unchanged
PERIODS = (1, 7, 365.25)  # in days; a date is also encoded as the sine and cosine of its phase in each period


def key(name: object) -> str:
    """Normalize a column name, so that names match whatever their case and whether they use spaces or underscores."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).casefold()).strip()


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Options for reading a file, needed where the file itself is ambiguous."""

    sheet: str | int | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dayfirst: bool | None = None
    yearfirst: bool | None = None  # applies to dates whose year has two digits

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}')


@dataclass(frozen=True)
class Notation:
    """How a column's values are written, as far as they show it."""

    decimal: str | None = None
    unit: str | None = None
    dayfirst: bool | None = None
    yearfirst: bool | None = None


@dataclass(frozen=True)
class Layout:
    """Which columns or fields of a file define its examples, member sets and elements."""

    example: str | None  # a column; if None, each nested record or each file of a folder is an example
    member: str | None = None  # a column or, in nested records, the field that lists the member sets
    element: str | None = None  # in nested records, the field that lists the elements
    header: bool = True
    # The remaining fields describe the join with the `targets` file.
    file: str | None = None  # its column that names a folder's files, unless that is "file"
    attributes: tuple[str, ...] = ()  # its columns that are inputs
    joined: tuple[str, ...] = ()  # all of its columns that were joined to the study's data
    in_folder: bool = False  # the study's data was a folder
    features: str | None = None  # in a file of several arrays, the one that holds the elements
    coordinates: tuple[str, ...] = ()  # two columns, or one array, that say where each element lies


@dataclass(frozen=True)
class Field:
    """One input column: its type, and what the study's file held in it."""

    name: str
    type: FieldType | Literal["token"]  # a token is a whole number that stands for itself
    categories: tuple[str, ...] = ()
    # These describe the study's file. A new file is read with them and compared with them.
    notation: Notation = Notation()
    span: tuple[float, ...] = ()  # the minimum and maximum of a number or a date
    gaps: bool = False  # some values were missing
    of_example: bool = False  # all elements of an example had the same value

    @property
    def is_token(self) -> bool:
        return self.type in ("category", "token")


@dataclass(frozen=True)
class Schema:
    """How a file's columns become model inputs.

    Categories and tokens become token columns and all other fields become real columns, each in the order of `fields`.
    """

    layout: Layout
    fields: tuple[Field, ...]
    numbered: bool = False  # the study's examples were named by plain whole numbers
    array_width: int = 0  # If the elements are the rows of arrays, their width. `fields` then describe whole bags.
    feature_names: tuple[str, ...] = ()  # of those arrays' columns, such as genes, if the file names them
    group: str | None = None  # the column that was taken for the groups, where the task named none

    def real_columns(self) -> dict[str, int]:
        """Return the index of the first real column of each field that is not a token or a category."""
        found, column = {}, 0
        for field in self.fields:
            if not field.is_token:
                found[field.name] = column
                column += 1
                if field.type == "date":
                    column += 2 * len(PERIODS)
        return found

    @classmethod
    def generic(cls, tokens: int, reals: int, nested: bool) -> "Schema":
        """Return a schema with default column names, for sets that did not come from a file."""
        fields = [Field(f"token{i + 1}", "token") for i in range(tokens)]
        fields += [Field(f"real{i + 1}", "number") for i in range(reals)]
        named = (Field("value", fields[0].type),) if len(fields) == 1 else tuple(fields)
        return cls(Layout("example", "member" if nested else None), named, numbered=True)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Schema":
        fields = (
            Field(
                **f
                | {
                    "categories": tuple(f["categories"]),
                    "notation": Notation(**f["notation"]),
                    "span": tuple(f["span"]),
                }
            )
            for f in content["fields"]
        )
        lists = {name: tuple(content["layout"].get(name, ())) for name in ("attributes", "joined", "coordinates")}
        layout = Layout(**content["layout"] | lists)
        later = {name: content[name] for name in ("numbered", "array_width", "group") if name in content}
        return cls(layout, tuple(fields), feature_names=tuple(content.get("feature_names", ())), **later)
