"""A grid of text cells, and the part of it that holds data."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import polars as pl

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.config import did_you_mean
from trimtab.base.errors import InputError
from trimtab_service.ingest import names
from trimtab_service.ingest.layout import behaviour
from trimtab_service.ingest.times.dates import CLOCK, looks_like_time
from trimtab_service.ingest.values.numbers import is_fault, parse_number
from trimtab_service.ingest.values.units import is_quantity

Kind = Literal["blank", "number", "time", "clock", "fault", "text"]
VALUED = ("number", "time", "clock")
HEAD_ROWS = 200
_HEAD_FULL_ROWS = 12


def kind(cell: str) -> Kind:
    return _kind(cell[:200])


@lru_cache(4_096)
def _kind(cell: str) -> Kind:
    if not cell:
        return "blank"
    if parse_number(cell) is not None:
        return "number"
    if CLOCK.fullmatch(cell):
        return "clock"
    return "time" if looks_like_time(cell) else "fault" if is_fault(cell) else "text"


@dataclass(frozen=True)
class Sheet:
    cells: pl.DataFrame
    """Text, or null for an empty cell. Row 0 is the first line."""
    widths: list[int] | None = None
    """How many cells each of the first lines has, where the format tells."""
    name: str = ""
    is_json: bool = False
    has_keys: bool = False
    """The format itself names the columns, and row 0 holds those names."""
    preamble: int = 0
    """How many rows are known to come before the data."""
    sequels: tuple[tuple["Sheet", Ints], ...] = ()
    """The sheets whose rows were put below its own, and which of their rows."""

    def row(self, index: int) -> list[str]:
        return [(cell or "").strip() for cell in self.cells.row(index)]

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, as far as some way into the data."""
        rows, numeric = [], 0
        for index in range(min(self.cells.height, self.preamble + HEAD_ROWS)):
            rows.append(self.row(index))
            numeric += index >= self.preamble and sum(kind(cell) in VALUED for cell in rows[-1]) > min(
                2, self.cells.width / 3
            )
            if numeric >= _HEAD_FULL_ROWS:
                break
        return rows

    def with_head_from(self, row: int) -> "Sheet":
        return replace(self, preamble=row)

    def has_names_in(self, row: int) -> bool:
        kinds = set(map(kind, self.head[row])) if row < len(self.head) else set()
        return "text" in kinds and "time" not in kinds

    def line(self, index: int) -> str:
        end = self.cells.height
        for sheet, rows in reversed(self.sequels):
            if index >= (end := end - len(rows)):
                return sheet.line(int(rows[index - end]))
        if self.has_keys:
            return f"row {index}"
        return f"row {index + 1} of sheet {names.shown(self.name)}" if self.name else f"line {index + 1}"


@dataclass(frozen=True)
class Body:
    """The rows of a sheet that hold data, under their column names."""

    sheet: Sheet
    header: int
    names: list[str]
    columns: list[pl.Series]
    lines: Ints
    _kinds: dict[int, Kind] = field(default_factory=dict)
    _samples: dict[tuple[int, int], list[str]] = field(default_factory=dict)
    _codes: dict[int, Ints] = field(default_factory=dict)

    def place(self, row: int) -> str:
        return self.sheet.line(int(self.lines[row]))

    @cached_property
    def keywords(self) -> list[str]:
        return [names.keyword(name) for name in self.names]

    def sample(self, column: int, size: int = 8) -> list[str]:
        """Some filled cells from all over a column."""
        if (column, size) not in self._samples:
            cells = self.columns[column]
            filled = cells.drop_nulls() if cells.has_nulls() else cells
            spread = range(0, len(filled), -(-len(filled) // size) or 1)
            self._samples[column, size] = [text for index in spread if (text := filled[index].strip())]
        return self._samples[column, size]

    def holds(self, column: int) -> Kind:
        """What most filled cells of a column are. Faults count only where there is nothing else."""
        if column not in self._kinds:
            kinds: list[Kind] = [
                "number" if kind(cell) == "text" and is_quantity(cell) else kind(cell) for cell in self.sample(column)
            ]
            telling: list[Kind] = [each for each in kinds if each != "fault"]
            telling = telling or kinds or ["blank"]
            self._kinds[column] = max(telling, key=lambda each: (telling.count(each), each in VALUED, each))
        return self._kinds[column]

    def blanks(self, column: int) -> Bools:
        return self.columns[column].str.contains(r"^\s*(?i:null)?\s*$").fill_null(True).to_numpy()

    def codes(self, column: int) -> Ints:
        if column not in self._codes:
            self._codes[column] = behaviour.codes_of(self.columns[column])
        return self._codes[column]

    def amounts(self, column: int) -> Floats:
        return behaviour.amounts(self.columns[column])

    def position(self, name: str, setting: str) -> int:
        """Of the column that a setting names."""
        folded = [names.folded(each) for each in self.names]
        if names.folded(name) not in folded:
            hint = did_you_mean(name, self.names[:100]) or f" The columns are {names.listed(filter(None, self.names))}."
            raise InputError(f"There is no column {name!r}, which `{setting}` names.{hint}", setting=setting)
        return folded.index(names.folded(name))

    def check_width(self, used: int = 0) -> None:
        """Refuse numbers beyond the header, because the cells before them may have moved to the wrong column."""
        widths = self.sheet.widths
        for cells in self.columns[max(*widths[self.header : self.header + 1], used, 0) :] if widths else ():
            for row in cells.is_not_null().arg_true().head(1_000).to_list():
                if kind(cells[row].strip()) == "number":
                    raise InputError(
                        f"There are more cells in {self.place(row)} than the header has names. Put quotes around cells "
                        "that hold the separator, such as numbers with a decimal comma, or check `input.header_row`.",
                        setting="input.header_row",
                    )
