"""Plant data after decoding. Times are microseconds since 1970 UTC; NaN marks a reading that cannot be used."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from trimtab.base.arrays import Bools, Floats, Ints
from trimtab.base.errors import Warnings

Label = float | int | bool | str
"""A measured value, or a class as its sender spelled it."""
Ages = NDArray[np.uint16]
"""How far each cell's reading lay from its row, as a share of `HELD`. Of two readings a row prefers the smaller."""
HELD = 2**16 - 1
"""The age of a cell without a reading since the row before."""


@dataclass(frozen=True)
class Table:
    """Rows as they were sent, in the order they were sent."""

    tags: tuple[str, ...]
    values: Floats
    times: Ints | None = None
    silent: Bools | None = None
    """Cells that were left out or blank, rather than reported bad. On a time grid they do not end a hold."""
    targets: Sequence[Label | None] | None = None
    """The target column, if there is one. It is not among `tags`."""
    ages: Ages | None = None
    """Of rows that a grid made. Without them, each number was read at its row's time, and each NaN not at all."""
    silences: Ints | None = None
    """Of rows that a grid made: for one without any new reading, how many rows that silence lasts. Else 0."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: slice | Ints) -> "Table":
        targets = self.targets
        if targets is not None:
            targets = targets[rows] if isinstance(rows, slice) else [targets[row] for row in rows.tolist()]
        arrays = {name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, targets=targets, **arrays)  # type: ignore[arg-type]

    @property
    def cell_ages(self) -> Ages:
        return np.isnan(self.values) * np.uint16(HELD) if self.ages is None else self.ages

    @property
    def row_silences(self) -> Ints:
        return np.zeros(len(self), np.int64) if self.silences is None else self.silences


@dataclass(frozen=True)
class Events:
    """Each tag's readings at times of its own, in the order they were sent."""

    tags: tuple[str, ...]
    times: tuple[Ints, ...]
    values: tuple[Floats, ...]
    targets: Sequence[tuple[int, Label]] = ()
    """The good readings of the target tag, with their times. It is not among `tags`."""

    @classmethod
    def of(cls, table: Table) -> "Events":
        assert table.times is not None
        spoken = np.ones(table.values.shape, bool) if table.silent is None else ~table.silent
        columns = range(len(table.tags))
        targets = zip(table.times.tolist(), table.targets or (), strict=False)
        return cls(
            table.tags,
            tuple(table.times[spoken[:, tag]] for tag in columns),
            tuple(table.values[spoken[:, tag], tag] for tag in columns),
            [(time, value) for time, value in targets if value is not None],
        )


Readings = Table | Events


@dataclass(frozen=True, slots=True)
class LabResult:
    """One line from the lab. It names its sample by `row` or by `sampled_at`; a None value withdraws it."""

    value: Label | None
    row: int | None = None
    sampled_at: int | None = None
    result_at: int | None = None
    sample_id: str | None = None
    analysis: str | None = None
    qualifier: str = ""
    """As the lab wrote it: `<` or `>` for a bound, which is no measurement; `H` or `L` for a flagged one, which is."""
    sample_point: str | None = None
    status: str | None = None
    """The lab's own word, such as `Approved` or `Preliminary`."""
    units: str | None = None
    day: int | None = None
    """For a sample that has a date but no time of day: the midnight at which that date began."""
    hour_repeats: bool = False
    """The clocks showed its sample time twice, and nothing says which is meant. `sampled_at` is the first."""
    from_file: bool = False
    """It is a line of a lab's or a historian's export. Those are sent again and again, so it may be out of date."""


def category_code(text: str) -> float:
    """The number that stands for a category, such as a grade, in a row of readings. Stored rows depend on it.

    A number stands for itself. Other text gets 48 bits of its hash, whatever its letter case and spacing.

    >>> category_code("12"), category_code(" Grade  A") == category_code("grade a")
    (12.0, True)
    """
    plain = " ".join(unicodedata.normalize("NFC", text).casefold().split())
    if re.fullmatch(r"[+-]?[0-9]{1,15}(\.[0-9]*)?", plain):
        return float(plain)
    if plain in ("true", "false"):
        return float(plain == "true")
    # Above every number that stands for itself, and still exact as a float.
    return float(2**50 + int.from_bytes(hashlib.sha256(plain.encode(errors="replace")).digest()[:6]))


class ClassSpellings:
    """Keeps `Pass` and `PASS` one class, spelled as it came first. Classes that are already `known` stay apart.

    >>> spelled = ClassSpellings(["Pass"], Warnings())
    >>> [spelled(label) for label in ("PASS", "fail", "Fail", 2)]
    ['Pass', 'fail', 'fail', 2]
    """

    def __init__(self, known: Iterable[Label], warnings: Warnings) -> None:
        names = [label for label in known if isinstance(label, str)]
        self._known = frozenset(names)
        self._first = {name.casefold(): name for name in reversed(names)}
        self._warnings = warnings

    def __call__(self, label: Label) -> Label:
        if not isinstance(label, str) or label in self._known:
            return label
        first = self._first.setdefault(label.casefold(), label)
        if first != label:
            self._warnings.add("class_spelling", f"{label!r} was taken as the class {first!r}.")
        return first


def class_key(label: Label) -> str:
    """The text by which classes are told apart, so that 1, 1.0 and "1" are one class."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)
