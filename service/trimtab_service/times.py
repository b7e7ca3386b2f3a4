"""Times as people and other programs read them. Inside, they are microseconds since 1970 UTC."""

from datetime import UTC, datetime, timedelta

import numpy as np

from trimtab.base.arrays import Ints
from trimtab.base.config import SECOND

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def iso_time(micros: int) -> str:
    return (_EPOCH + timedelta(microseconds=micros)).isoformat().replace("+00:00", "Z")


def iso_times(times: Ints) -> list[str]:
    if len(times) == 1:
        return [iso_time(times.item(0))]
    if not (times % SECOND).any():
        return list(np.datetime_as_string((times // SECOND).view("datetime64[s]"), timezone="UTC").tolist())
    texts = np.datetime_as_string(times.astype("datetime64[us]"), "us", "UTC").tolist()
    return [text.replace(".000000Z", "Z") for text in texts]


def micros_of(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def age_seconds(moment: int | None, now: int) -> float | None:
    return None if moment is None else max(now - moment, 0) / SECOND
