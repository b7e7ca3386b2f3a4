from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.exports import Read, refusal
from trimtab.base.errors import InputError

ZONE = "Europe/Amsterdam"


def read(stamps, header="Time", **settings):
    return Read(f"{header}\tF\n" + "".join(f"{stamp}\t{row}\n" for row, stamp in enumerate(stamps)), **settings)


@pytest.mark.parametrize(
    "stamp",
    [
        *("2025-03-14T17:00:00Z", "2025-03-14T18:00:00.0000000+01:00", "2025-03-14 12:00-0500", "20250314T170000Z"),
        *("2025-03-14 17:00:00 UTC", "2025-03-14 18:00:00 GMT+01:00", "Fri Mar 14 18:00:00 CET 2025"),
        *("2025-03-14 18:00:00.000", "2025/03/14 18:00", "2025-03-14 18", "20250314180000", "14-Mar-25 18:00:00"),
        *("14.03.2025 18:00", "14/3/25 18.00.00", "3/14/2025 6:00 PM", "3/14/2025 6:00:00\u202fp.m."),
        *("14 mrt 2025 18:00", "14. März 2025 18:00", "March 14, 2025 6:00 PM", "45730.75", "45730,7499999"),
        *("1741971600", "1741971600.0", "1741971600000", "1741971600000000", "1741971600000000000"),
    ],
)
def test_spellings_of_one_time(stamp):
    assert read([stamp], timezone=ZONE).times == ["2025-03-14T17:00:00Z"]


def test_midnight_in_its_spellings():
    stamps = ["3/14/2025 12:00 AM", "3/14/2025 12:00 PM", "3/14/2025 24:00", "3/16/2025"]
    assert [time[8:13] for time in read(stamps).times] == ["14T00", "14T12", "15T00", "16T00"]


def test_times_that_all_lack_a_zone_are_one_clock():
    result = read(["2025-03-14 18:00"])
    assert (result.times, result.warnings) == (["2025-03-14T18:00:00Z"], {})
    assert refusal(read, ["2025-03-14 18:00", "2025-03-14 18:10Z"]) == "input.timezone"


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("minutes", [10, 60, 480])
@pytest.mark.parametrize("ends_day", [True, False])
def test_midnight_belongs_where_its_neighbours_put_it(order, minutes, ends_day):
    moments = [datetime(2025, 8, 18) + timedelta(minutes=past) for past in range(minutes, 3 * 1440 + 1, minutes)]
    stamps = [f"{moment - timedelta(seconds=ends_day):%m/%d/%Y} {moment:%H:%M}" for moment in moments]
    result = read(stamps[::order])
    assert result.times == [f"{moment.isoformat()}Z" for moment in moments]
    assert result.columns["F"] == list(range(len(moments)))[::order]


@pytest.mark.parametrize(("header", "hour"), [("Timestamp (UTC)", 18), ("TimeUTC", 18), ("Time (UTC+1)", 17)])
def test_a_header_that_says_utc_wins_over_the_declared_zone(header, hour):
    assert read(["2025-03-14 18:00"], header, timezone=ZONE).times == [f"2025-03-14T{hour}:00:00Z"]


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"'04/03/2025 06:00' in line 2.*input\.day_first"):
        read(["04/03/2025 06:00"])
    assert read(["04/03/2025 06:00"], day_first=True).times == ["2025-03-04T06:00:00Z"]
    assert read(["04/03/2025 06:00"], day_first=False).times == ["2025-04-03T06:00:00Z"]
    assert read(["04/03/2025 06:00", "13/03/2025 06:00"]).times[0] == "2025-03-04T06:00:00Z"


@pytest.mark.parametrize(
    ("stamps", "settings", "setting"),
    [
        (["13/03/2025 06:00", "03/14/2025 06:00"], {}, "day_first"),
        (["03/14/2025 06:00"], {"day_first": True}, "day_first"),
        (["2025-03-14 06:00 CST"], {"timezone": ZONE}, "timezone"),
    ],
)
def test_contradictions_are_refused(stamps, settings, setting):
    with pytest.raises(InputError, match=f"input.{setting}"):
        read(stamps, **settings)


@pytest.mark.parametrize("bad", ["########", "2025-02-30 06:00", "2025-03-14 25:00", "0001-01-01T00:00:00Z", ""])
def test_an_unreadable_time_costs_only_its_row(bad):
    result = read(["2025-03-14T06:00Z", bad, "2025-03-14T06:02Z"])
    assert (result.columns, result.warnings) == ({"F": [0, 2]}, {"bad_time": 1})


@pytest.mark.parametrize("day", [datetime(2025, 3, 30, tzinfo=UTC), datetime(2025, 10, 26, tzinfo=UTC)])
@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("order", [1, -1])
def test_both_clock_changes(day, minutes, order):
    moments = [day + timedelta(minutes=past) for past in range(-180, 240, minutes)]
    result = read([f"{moment.astimezone(ZoneInfo(ZONE)):%d.%m.%Y %H:%M}" for moment in moments[::order]], timezone=ZONE)
    assert result.times == [f"{moment:%Y-%m-%dT%H:%M:%SZ}" for moment in moments]
    assert (result.columns["F"], result.warnings) == (list(range(len(moments)))[::order], {})


def test_each_tag_of_a_long_table_passes_the_autumn_hour_on_its_own():
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    lines = [f"{tag},2025-10-26 {clock},{value}\n" for tag in "ab" for value, clock in enumerate(clocks)]
    assert Read("tag,time,value\n" + "".join(lines), timezone=ZONE).columns == {tag: list(range(6)) for tag in "ab"}


def test_a_lone_time_in_a_clock_change_is_left_out():
    autumn = read(["2025-10-25 02:30", "2025-10-26 02:30"], timezone=ZONE)
    assert (autumn.times, autumn.warnings) == (["2025-10-25T00:30:00Z"], {"repeated_time": 1})
    spring = read(["2025-03-30 01:30", "2025-03-30 02:30"], timezone=ZONE)
    assert (spring.times, spring.warnings) == (["2025-03-30T00:30:00Z"], {"skipped_time": 1})


@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%m/%d/%Y %I:%M:%S %p"])
def test_a_long_column(layout):
    moments = [datetime(2025, 2, 27) + timedelta(seconds=61 * row) for row in range(20_500)]
    assert read([f"{moment:{layout}}" for moment in moments]).times == [f"{moment.isoformat()}Z" for moment in moments]


def test_the_time_column_can_be_named_or_turned_off():
    text = "Logged,Measured,F\n2025-03-14T07:00Z,2025-03-14T06:00Z,1\n"
    assert Read(text, time_column="measured").times == ["2025-03-14T06:00:00Z"]
    assert Read(text, time_column=False).times is None
    with pytest.raises(InputError, match="Did you mean 'Measured'"):
        Read(text, time_column="Mesured")
