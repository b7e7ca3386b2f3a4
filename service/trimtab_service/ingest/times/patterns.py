"""Times in the spelling that `input.time_format` declares."""

import re
from datetime import UTC, datetime

from trimtab_service.ingest.names import tidy
from trimtab_service.ingest.times.spellings import LONGEST


def by_pattern(text: str, pattern: str) -> datetime | None:
    """A pattern for the date alone also fits that date with a usual clock time after it."""
    clocks = ("",) if re.search("%[HIcX]", pattern) else ("", " %H:%M:%S", " %H:%M")
    for clock in clocks:
        try:
            time = datetime.strptime(tidy(text[:LONGEST]), pattern + clock)
        except (ValueError, OverflowError):
            continue
        # strptime matches a zone's name, and then forgets it.
        is_utc = time.tzinfo is None and text.rstrip().endswith(("Z", "UTC", "GMT"))
        return time.replace(tzinfo=UTC) if is_utc else time
    return None
