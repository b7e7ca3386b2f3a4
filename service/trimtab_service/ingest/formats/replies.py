"""What the JSON replies of historians share: readings among reports of errors."""

from typing import Any

from trimtab.base.readings import Events
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.names import shown
from trimtab_service.ingest.tables.events import Log, read_events
from trimtab_service.ingest.values.quality import Flags


class Reply:
    """Collects a reply's readings."""

    def __init__(self, context: Context, *schemes: str) -> None:
        self.context = context
        self._schemes = schemes
        self._rows: list[tuple[Any, ...]] = []

    def add(self, tag: Any, time: Any, value: Any, *flags: Any) -> None:
        self._rows.append((tag if isinstance(tag, str) else None, time, value, *flags))

    def objects(self, items: Any) -> list[dict[str, Any]]:
        every = items if isinstance(items, list) else [] if items is None else [items]
        found = [item for item in every if isinstance(item, dict)]
        self.context.warn("bad_item", "Entries that are not JSON objects were left out.", len(every) - len(found))
        return found

    def complain(self, tag: Any, errors: Any) -> None:
        for error in errors if isinstance(errors, list) else [errors] if errors else []:
            detail = error.get("Message", error) if isinstance(error, dict) else error
            about = f" for {shown(tag)}" if tag else ""
            detail = detail[0] if isinstance(detail, list) and detail else detail
            self.context.warn("source_error", f"The historian reported an error{about}: {shown(detail)}.")

    def events(self) -> Events:
        tags, times, values, *flags = ([row[part] for row in self._rows] for part in range(3 + len(self._schemes)))

        def place(index: int) -> str:
            return f"reading {tags[: index + 1].count(tags[index])} of {shown(tags[index])}"

        log = Log(tags, times, values, list(map(Flags, flags, self._schemes)), place)
        return read_events(log, self.context, must_have_times=False)
