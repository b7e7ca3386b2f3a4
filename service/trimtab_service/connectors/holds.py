"""A grid holds a tag's last number. So a lost source's tags are sent as null, and stand again when it is back."""

from dataclasses import replace

from trimtab.base.config import SECOND
from trimtab_service.connectors.pages import Page, Reading
from trimtab_service.connectors.state import Progress
from trimtab_service.connectors.target import Layout

_USUAL_HOLD = 8 * 3600 * SECOND


class Holds:
    def __init__(self, memory: Progress) -> None:
        self._memory = memory
        self._last: dict[str, Reading] = memory.get("last_readings", {})
        self._ended_at: int | None = memory.get("holds_ended_at")
        self.zoned: bool = memory.get("zoned", True)

    def end(self, layout: Layout) -> list[Reading]:
        """The nulls for a loss. They close no row, so that whatever the source has kept can still count."""
        if not layout.interval or not self._last:
            return []
        if self._ended_at is None:
            newest = max(reading["timestamp"] for reading in self._last.values())
            # Past the jitter of the row that the newest reading may belong to.
            self._ended_at = max(newest + 1, newest - newest % layout.interval + layout.interval // 10)
            self._memory.mark("holds_ended_at", self._ended_at)
        return [{"timestamp": self._ended_at, "tag": tag, "value": None} for tag in _tags(self._last, layout)]

    def resumed(self, page: Page, layout: Layout) -> list[Reading]:
        """What stood when the nulls came, to go with the first readings after them.

        A historian stores only changes, so a steady tag would otherwise stay null.
        """
        if (ended_at := self._ended_at) is None or page.rows[-1][0] <= ended_at:
            return []
        standing = self._with(replace(page, rows=[row for row in page.rows if row[0] <= ended_at]))
        return [
            standing[tag] | {"timestamp": ended_at + 1}
            for tag in _tags(standing, layout)
            if ended_at - standing[tag]["timestamp"] < (layout.max_hold or _USUAL_HOLD)
        ]

    def note(self, page: Page) -> None:
        """These readings have been stored."""
        self._last = self._with(page)
        self._memory.mark("last_readings", self._last)
        if page.zoned != self.zoned:
            self.zoned = page.zoned
            self._memory.put("zoned", page.zoned)
        if self._ended_at is not None and page.rows[-1][0] > self._ended_at:
            self._ended_at = None
            self._memory.mark("holds_ended_at", None)

    def _with(self, page: Page) -> dict[str, Reading]:
        # A reading from the future says nothing about what holds now.
        rows = [row for row in page.rows if row[0] <= page.through]
        newest = list({row[1]: row for row in rows}.values()) if page.is_long else rows[-1:]
        last = dict(self._last)
        for reading in replace(page, rows=newest).readings():
            if reading["timestamp"] >= last.get(tag := str(reading["tag"]), reading)["timestamp"]:
                last[tag] = reading
        return last


def _tags(readings: dict[str, Reading], layout: Layout) -> list[str]:
    """Not the labels, which nothing holds; nor a column of comments, which a null would make into a tag."""
    return [
        tag
        for tag, reading in readings.items()
        if reading["tag"] and tag.casefold() not in layout.label_tags
        if tag.casefold() in layout.categories or not _is_words(reading["value"])
    ]


def _is_words(cell: object) -> bool:
    return isinstance(cell, str) and not cell.lstrip(" +-.")[:1].isdigit()
