"""Times in parts, in other spellings, in a zone of their own, or beside other times."""

from datetime import datetime, timedelta

import pytest

from tests.support.exports import Read, refusal, workbook

MOMENTS = [datetime(2025, 4, 17, 0, 45) + timedelta(minutes=345 * step) for step in range(6)]
TIMES = [f"{moment.isoformat()}Z" for moment in MOMENTS]
FLOW = [12.5, 13.25, 11.5, 12.75, 14.5, 12.25]


def table(header, layout, moments=MOMENTS):
    """`layout` is a strftime pattern for a whole line, with {} for the flow."""
    return "\n".join([header, *(f"{moment:{layout}}".format(flow) for moment, flow in zip(moments, FLOW, strict=True))])


@pytest.mark.parametrize(
    "layout",
    [
        *("%Y-%m-%d-%H.%M.%S.000000", "%Y_%m_%d_%H_%M_%S", "%Y-%m-%d %H-%M-%S", "%Y-%m-%d_%H%M%S", "%Y-%m-%d %H%M"),
        *("%d%b%Y:%H:%M:%S", "%d/%b/%Y:%H:%M:%S +0000", "%d-%b-%y %I.%M.%S.000000 %p", "%Y:%m:%d %H:%M:%S"),
        *("%d/%m/%Y %Hh%M", "%d.%m.%y %H.%M", "%d.%m.%Y, %H:%M Uhr", "Do. %d.%m.%Y %H:%M", "%d.%m.%Y klo %H.%M"),
        *("%A, %B %d, %Y at %I:%M %p", "%d de abril de %Y %H:%M", "%I:%M:%S %p %d/%m/%Y", "%Y %m %d %H:%M"),
        *("%Y年%m月%d日 %H時%M分", "%Y. %m. %d. %H:%M", "LDT#%Y-%m-%d-%H:%M:%S.000", "[%Y-%m-%d %H:%M:%S]"),
        *("%Y%m%d%H%M%S000", "%Y%m%d_%H%M", "%Y%m%d-%H:%M:%S", "%y-%m-%d %H:%M", "%y.%m.%d %H:%M:%S"),
        *("%d/%m/%Y - %H:%M", "%Y-%m-%d %H:%M:%S+00", "%Y-%m-%dT%H:%M:%S.000[UTC]"),
    ],
)
def test_a_spelling_needs_no_setting(layout):
    assert Read(table("When;F", f"{layout};{{}}"), timezone="UTC").times == TIMES


@pytest.mark.parametrize(
    "layout", ["%y%m%d%H%M", "%y%m%d%H%M%S", "%d%m%Y %H%M", "%Y-%j %H:%M", "%Hh%M le %d/%m/%Y", "%d %m %Y %H %M"]
)
@pytest.mark.parametrize(("header", "line"), [("Time;F", "{};{{}}"), ("Tag;Time;Value", "F;{};{{}}")])
def test_a_spelling_that_could_be_anything_needs_its_pattern(layout, header, line):
    text = table(header, line.format(layout))
    assert refusal(Read, text) == "input.time_format"
    read = Read(text, time_format=layout)
    assert (read.times, read.columns) == (TIMES, {"F": FLOW})


def test_a_pattern_for_files_leaves_iso_times_readable():
    assert Read({"rows": [{"timestamp": TIMES[0], "F": 1}]}, time_format="%y/%m/%d %H:%M").times == TIMES[:1]


def test_a_two_digit_year_is_placed_by_how_the_dates_move():
    assert Read("Date,F\n23/03/24,1\n24/03/24,2\n25/03/24,3\n").times[0] == "2024-03-23T00:00:00Z"
    assert Read("Date,F\n24/03/23,1\n24/03/24,2\n24/03/25,3\n").times[0] == "2024-03-23T00:00:00Z"
    assert refusal(Read, "Date,F\n24/03/23,1\n24/03/24,2\n", day_first=True) == "input.time_format"


def test_one_day_with_a_two_digit_year_is_not_read_in_silence():
    text = "Time,F\n25/03/20 06:00,1\n"
    assert refusal(Read, text) == "input.time_format"
    assert Read(text, time_format="%y/%m/%d %H:%M").times == ["2025-03-20T06:00:00Z"]
    assert Read(text, day_first=True).times == ["2020-03-25T06:00:00Z"]
    assert refusal(Read, "Time,F\n20/03/25 06:00,1\n") == "input.day_first"


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("Time;Crew;F;Date", "%H:%M;B;{};%Y-%m-%d"),
        ("Date;Time;F", "%Y-%m-%d;%H%M;{}"),
        ("Date;Time;F", "%Y%m%d;%-H%M;{}"),
        ("Date;Time;F", "%Y-%m-%d;%H%M%S;{}"),
        ("Dag;F;Kl", "%Y-%m-%d;{};%H%M"),
        ("Zeit;Datum;F", "%H.%M.%S;%d.%m.%y;{}"),
        ("Pvm;Klo;F", "%d.%m.%Y;%H.%M.%S;{}"),
        ("Date;Heure;F", "%d/%m/%Y;%Hh%M;{}"),
        ("Date;Time;F", "%m/%d/%Y 12:00:00 AM;%I:%M %p;{}"),
        ("Date;Time;F", "D#%Y-%m-%d;TOD#%H:%M:%S;{}"),
        ("Date;Hour;Minute;F", "%Y-%m-%d;%-H;%-M;{}"),
        ("Year;Month;Day;Hour;Minute;F", "%Y;%-m;%-d;%-H;%-M;{}"),
        ("#YY;MM;DD;hh;mm;F", "%Y;%m;%d;%H;%M;{}"),
        ("Tag;Monat;Jahr;Uhrzeit;F", "%d;%m;%y;%H:%M;{}"),
        ("F;Day;Month;Year;Time", "{};%d;%b;%Y;%H:%M"),
        ("Year;DOY;HHMM;F", "%Y;%j;%-H%M;{}"),
        ("Vuosi;Kk;Pv;Tunti;Minuutti;F", "%Y;%-m;%-d;%-H;%-M;{}"),
        ("Date;Time;Zone;F", "%Y-%m-%d;%H:%M;+00:00;{}"),
    ],
)
def test_a_time_in_parts(header, layout):
    read = Read(table(header, layout), timezone="UTC")
    assert (read.times, read.columns) == (TIMES, {"F": FLOW})


@pytest.mark.parametrize(
    ("name", "cell"),
    [("logged", "1744850700000"), ("t", "1744850700"), ("At", "/Date(1744850700000)/"), ("Time", "638804475000000000")],
)
def test_counted_times_under_any_name(name, cell):
    assert Read(f"{name},F\n{cell},1\n").times == TIMES[:1]


def test_a_totaliser_is_no_epoch_time():
    assert Read("Total,F\n1744850700,1\n").times is None


def test_hours_that_end_at_24():
    read = Read("Date,Hour,F\n2025-04-17,23,1\n2025-04-17,24,2\n2025-04-18,1,3\n")
    assert [time[8:13] for time in read.times] == ["17T23", "18T00", "18T01"]


def test_a_clock_that_a_spreadsheet_made_a_number():
    book = workbook([["Date", "Time", "F"], [datetime(2025, 4, 17), 6.3, 1], [datetime(2025, 4, 17), 9, 2]])
    assert [time[11:16] for time in Read(book).times] == ["06:30", "09:00"]


def test_a_clock_that_may_be_decimal_hours_is_not_guessed():
    text = "Date,Time,F\n2025-04-17,6.5,1\n2025-04-17,7.25,2\n"
    assert refusal(Read, text) == "input.time_format"
    assert [time[11:16] for time in Read(text, time_format="%Y-%m-%d %H.%M").times] == ["06:50", "07:25"]


@pytest.mark.parametrize(
    ("name", "cells"), [("Residence time", ("12.30", "14.15")), ("Speed", ("1430", "1455")), ("Shift", ("1", "2"))]
)
def test_a_reading_that_looks_like_a_clock_stays_a_tag(name, cells):
    read = Read(f"Date,{name},F\n2025-04-17,{cells[0]},1\n2025-04-18,{cells[1]},2\n")
    assert (read.times[0], list(read.columns)) == ("2025-04-17T00:00:00Z", [name, "F"])


def test_numbers_that_look_like_a_date_stay_tags():
    assert Read("Speed,Gear,Pumps\n2000,1,2\n2000,1,2\n2000,2,1\n2000,1,3\n").times is None
    assert Read("Year,Month,Day\n2025,1,2\n", {"features": ["Year", "Month", "Day"]}).times is None


@pytest.mark.parametrize(
    ("header", "hours"),
    [
        ("Time (UTC+05:30)", 5.5),
        ("Date Time, GMT-0400", -4),
        ("time_utc-6", -6),
        ("Timestamp [+01:00]", 1),
        ("Time GMT", 0),
        ("UTCTime", 0),
        ("Time (Asia/Tokyo)", 9),
        ("Time;F\nUTC", 0),
        ("Time zone:;UTC+03:00\nTime", 3),
        ("All times in UTC\nTime", 0),
        ("Time zone;(UTC+01:00) Amsterdam, Berlin\nTime", 2),
        ("Date/Time (CET/CEST)", 2),
    ],
)
def test_a_zone_that_the_heading_states_wins(header, hours):
    moments = [moment + timedelta(hours=hours) for moment in MOMENTS]
    header += ";t/h" if header.endswith("F\nUTC") else ";F"
    read = Read(table(header, "%Y-%m-%d %H:%M;{}", moments), timezone="Europe/Berlin")
    assert (read.times, read.columns, read.warnings) == (TIMES, {"F": FLOW}, {})


def test_a_heading_that_contradicts_the_declared_zone_is_refused():
    assert refusal(Read, table("Time (EST);F", "%Y-%m-%d %H:%M;{}"), timezone="Europe/Berlin") == "input.timezone"


def test_local_and_utc_columns_are_each_joined_to_their_own():
    text = "Date Local,Time Local,Date GMT,Time GMT,F\n2025-04-17,23:00,2025-04-18,03:00,1\n"
    assert Read(text, timezone="America/New_York").times == ["2025-04-18T03:00:00Z"]


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("Time;G;Batch start;F", "%Y-%m-%d %H:%M;1;2025-04-16 22:00;{}"),
        ("Last cleaned;G;Logged;F", "2025-04-01 09:00;1;%Y-%m-%d %H:%M;{}"),
        ("Timestamp;G;Received;F", "%Y-%m-%d %H:%M;1;%Y-%m-%d %H:%M:20;{}"),
        ("Time;G;Time of G max;F;Time of F max", "%Y-%m-%d %H:%M;1;%Y-%m-%d %H:00;{};%Y-%m-%d %H:01"),
    ],
)
def test_a_second_time_column_does_not_time_the_tags_after_it(header, layout):
    read = Read(table(header, layout), timezone="UTC")
    assert (read.times, read.columns["F"], read.warnings) == (TIMES, FLOW, {"other_times": 1})


@pytest.mark.parametrize("header", ["Time,A,Time,B", "Time 1,A,Time 2,B", "DCS stamp,A,Analyser stamp,B"])
def test_tags_with_times_of_their_own_keep_them(header):
    lines = [f"2025-04-17 06:0{row},{row},2025-04-17 06:{5 * row:02}:30,{10 + row}" for row in range(3)]
    read = Read("\n".join([header, *lines]))
    assert read.times[read.columns["B"].index(12)] == "2025-04-17T06:10:30Z"


@pytest.mark.parametrize(
    "cells", [("31-00:00", "31-01:00"), ("03/14 06:00", "03/14 07:00"), ("06:00:00", "06:01:00"), ("2000.5", "2001.5")]
)
def test_times_that_no_pattern_could_place_leave_the_rows_in_order(cells):
    read = Read(f"timestamp,F\n{cells[0]},1\n{cells[1]},2\n")
    assert (read.times, read.columns, read.warnings) == (None, {"F": [1, 2]}, {"no_times": 1})


def test_a_date_with_a_prefix_needs_its_pattern():
    assert refusal(Read, "Date,F\nD-1/3/90,1\n") == "input.time_format"
    assert Read("Date,F\nD-1/3/90,1\n", time_format="D-%d/%m/%y").times == ["1990-03-01T00:00:00Z"]
