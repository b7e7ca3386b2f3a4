"""The days on which the service ran. Whatever expires is aged by these, because the clock alone can be wrong.

Each date that the clock has shown has a row, with how many days the service had run when it last showed it.
"""

from sqlalchemy import Connection, func, select

from trimtab_service.storage import sql
from trimtab_service.storage.schema import calendar
from trimtab_service.times import DAY

# One for the day that has only begun, and one in case the clock has skipped to tomorrow.
_DAYS_TO_SPARE = 2
_DAYS_RUN = select(func.coalesce(func.max(calendar.c.days_run), 0))


def note(connection: Connection, now: int) -> None:
    """A new date counts only if it follows a known one, so a jump of the clock adds nothing."""
    today, days_run = now // DAY, connection.execute(_DAYS_RUN).scalar_one()
    near = select(calendar.c.day, calendar.c.days_run).where(calendar.c.day.between(today - 1, today))
    known = {row.day: row.days_run for row in connection.execute(near)}
    if known.get(today) != days_run:
        days_run += known.keys() == {today - 1}
        sql.add(connection, calendar, [{"day": today, "days_run": days_run}], replace=True)


def horizon(connection: Connection, days: int) -> int:
    """What was stamped before this time is surely `days` old: the clock has shown no earlier date for that long."""
    lately = calendar.c.days_run > _DAYS_RUN.correlate(None).scalar_subquery() - days - _DAYS_TO_SPARE
    earliest: int | None = connection.execute(select(func.min(calendar.c.day)).where(lately)).scalar()
    return -sql.FAR if earliest is None else earliest * DAY
