"""How a file is laid out and what its columns mean. Importing this does not import pandas."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

from trainables.errors import InputError

FieldType = Literal["number", "boolean", "date", "category"]
PLAIN_NUMBER = r"0|-?[1-9]\d{0,14}"  # a text that any program gives back unchanged after reading it as a number
PERIODS = (1, 7, 365.25)  # days; a date is also the sine and cosine of its place within each


def key(name: object) -> str:
    """Names of columns match whatever their case, and however their words are parted."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).casefold()).strip()


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """What one file may leave open."""

    sheet: str | int | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    dayfirst: bool | None = None
    yearfirst: bool | None = None  # of dates whose year has two digits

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
    example: str | None  # the column; without one, each nested record or each file of a folder is an example
    member: str | None = None  # a column or, in nested records, the field that lists the member sets
    element: str | None = None  # in nested records, the field that lists the elements
    header: bool = True
    # The rest is for a join to the `targets` file.
    file: str | None = None  # its column that names a folder's files, unless that is "file"
    attributes: tuple[str, ...] = ()  # its columns that are inputs
    joined: tuple[str, ...] = ()  # all of its columns that the study's data was given
    in_folder: bool = False  # the study's data was a folder


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType | Literal["token"]  # a token is a whole number that stands for itself
    categories: tuple[str, ...] = ()
    # What the study's file showed, to read a new one by and to compare it with.
    notation: Notation = Notation()
    span: tuple[float, ...] = ()  # of a number or a date: the least and the greatest
    gaps: bool = False

    @property
    def is_token(self) -> bool:
        return self.type in ("category", "token")


@dataclass(frozen=True)
class Schema:
    """Categories and tokens become token columns and all other fields real columns, each in the order of `fields`."""

    layout: Layout
    fields: tuple[Field, ...]
    numbered: bool = False  # the study's examples were named by plain whole numbers

    def real_columns(self) -> dict[str, int]:
        """The first real column of each field that has any."""
        found, column = {}, 0
        for field in self.fields:
            if not field.is_token:
                found[field.name] = column
                column += 1 + 2 * len(PERIODS) * (field.type == "date")
        return found

    @classmethod
    def generic(cls, tokens: int, reals: int, nested: bool) -> "Schema":
        """For sets that came from no file."""
        fields = [Field(f"token{i + 1}", "token") for i in range(tokens)]
        fields += [Field(f"real{i + 1}", "number") for i in range(reals)]
        named = (Field("value", fields[0].type),) if len(fields) == 1 else tuple(fields)
        return cls(Layout("example", "member" if nested else None), named, numbered=True)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Schema":
        fields = (
            Field(f["name"], f["type"], tuple(f["categories"]), Notation(**f["notation"]), tuple(f["span"]), f["gaps"])
            for f in content["fields"]
        )
        lists = {name: tuple(content["layout"].get(name, ())) for name in ("attributes", "joined")}
        layout = Layout(**content["layout"] | lists)
        return cls(layout, tuple(fields), content.get("numbered", False))
