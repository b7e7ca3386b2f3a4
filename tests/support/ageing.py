"""A service on a clock that the test moves, with the worker's housekeeping run by hand."""

from contextlib import contextmanager
from dataclasses import replace

from trimtab_service.core.admin import deleting
from trimtab_service.core.advance import retention
from trimtab_service.times import DAY, HOUR


class Ageing:
    """Give it a database of its own, because the days that it counts are stored."""

    def __init__(self, service):
        self.now = service.now() // DAY * DAY + 12 * HOUR
        self.service = replace(service, now=lambda: self.now)
        self.tidy()

    def tidy(self):
        retention.tidy_due(self.service)
        retention.tidy_unread_feeds(self.service)
        deleting.remove_expired(self.service)

    def pass_days(self, days):
        for _ in range(days):
            self.now += DAY
            self.tidy()

    @contextmanager
    def clock_off_by(self, error):
        self.now += error
        self.tidy()
        yield
        self.tidy()
        self.now -= error
        self.tidy()
