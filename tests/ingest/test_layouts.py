"""A layout is proved by the table or remembered by its feed. One that is neither is refused with its cause."""

from datetime import datetime, timedelta

import pytest

from tests.support.exports import Lab, Read, refusal
from trimtab.base.errors import InputError
from trimtab_service.ingest.memory import LayoutMemory

MOMENTS = [datetime(2025, 3, 10, 18) + timedelta(hours=hour) for hour in range(90)]
TIMES = [f"{moment.isoformat()}Z" for moment in MOMENTS]


def table(header, *layouts, hours=range(8)):
    rows = (f"{MOMENTS[hour]:{layout}}".format(hour + 0.5) for hour in hours for layout in layouts)
    return "\n".join([header, *rows, ""])


def live(history, delivery, **settings):
    memory = LayoutMemory()
    Read(history, memory=memory, **settings)
    return Read(delivery, memory=LayoutMemory(memory.proofs), **settings)


@pytest.mark.parametrize("clock", ["%H.%M.%S", "%H.%M", "%H-%M-%S"])
@pytest.mark.parametrize("declared", [False, True])
def test_hourly_rows_with_a_dotted_clock(clock, declared):
    settings = {"time_format": f"%d/%m/%Y {clock}"} if declared else {}
    read = Read(table("Date;Time;a;;", f"%d/%m/%Y;{clock};{{}};;", hours=range(90)) + ";;;;\n", **settings)
    assert (read.times, read.warnings) == (TIMES, {})


@pytest.mark.parametrize(
    "cells", [("0.9512", "1.024.518.377"), ("0,9512", "1.024.518.377"), ("0.9512", "1,024,518"), ("0,9512", "1.024")]
)
def test_a_fraction_that_a_spreadsheet_grouped_is_missing(cells):
    text = "a;row\n{0};1\n{1};2\n{0};3\n".format(*cells)
    assert Read(text).columns["a"] == Read(text, {"target": "a"}).table.targets == [0.9512, None, 0.9512]
    assert Lab(text, {"target": "a"}).values == [0.9512, 0.9512]


def test_a_totaliser_keeps_its_grouped_numbers():
    assert Read("a;b\n999.870;0,5\n1.000.120;0,6\n").columns["a"] == [999_870, 1_000_120]


@pytest.mark.parametrize("second", ["Well name", "Name"])
def test_a_source_may_be_named_twice(second):
    text = table(f"Time,Well,{second},P", "%F %R,A7,Alder,{}", "%F %R,B2,Birch,1{}", hours=range(2))
    assert Read(text, columns={"source": "Well"}).columns == {"A7.P": [0.5, 1.5], "B2.P": [10.5, 11.5]}


def test_columns_of_text_may_share_a_name():
    assert list(Read(table("Time,a,Probe,Probe,a", "%F %R,{},Q40,QX1,wet")).columns) == ["a"]
    assert list(Read(table("Time,a,Probe,Probe\n,C,Model,Serial", "%F %R,{},Q40,QX1")).columns) == ["a"]


def test_notes_around_a_json_series_are_no_readings():
    series = {"name": "a", "site": [{"value": "404"}], "values": [{"value": "1", "dateTime": TIMES[0]}]}
    read = Read({"query": {"notes": [{"title": "asked", "value": TIMES[9]}]}, "series": [series]})
    assert (read.times, read.columns) == (TIMES[:1], {"a": [1]})


@pytest.mark.parametrize(
    "heading", ["Date (MMDDYY) : 031025", "10/03/2025", "Monday 10 March 2025", "Date:,2025-03-10"]
)
@pytest.mark.parametrize("clock", ["%H%M%S", "%H:%M"])
def test_a_date_in_a_heading_is_refused_as_that(heading, clock):
    rows = table(heading, f"{clock},{{}},7", hours=range(5))
    with pytest.raises(InputError, match="date stands in a heading"):
        Read(f"Time,a,b\n{rows}{rows}")


@pytest.mark.parametrize("channels", [20, 300])
def test_sections_above_the_readings_are_skipped_or_refused_with_the_line_to_declare(channels):
    above = "[Channels]\nId;Name;Logged\n" + "".join(f"{n};T{n};2025-03-10 09:55\n" for n in range(channels))
    text = f"{above}\n[Readings]\n" + table("Timestamp;a;b;c;d", "%F %R;{};1;2;3")
    if channels > 200:
        with pytest.raises(InputError, match=f"second table starts in line {channels + 5}"):
            Read(text)
    else:
        assert Read(text).times == TIMES[:8]
    assert Read(text, header_row=channels + 5).times == TIMES[:8]


def test_the_start_and_the_end_of_a_period_are_not_chosen_between():
    text = "From,To,a\n" + "".join(f"{TIMES[hour]},{TIMES[hour + 1]},1\n" for hour in range(5))
    assert refusal(Read, text) == "input.time_column"
    assert Read(text, time_column="To").times == TIMES[1:6]


def test_the_time_column_is_remembered():
    header, layout = "Cleaned,Logged,a", "2025-03-01 09:00,%F %R,{}"
    assert live(table(header, layout), table(header, layout, hours=[9])).times == [TIMES[9]]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_lone_source_keeps_its_place_in_the_tags_name(as_json):
    def body(*layouts, **hours):
        text = table("time,pump,tag,value", *layouts, **hours)
        header, *rows = (line.split(",") for line in text.splitlines())
        return {"columns": header, "data": rows} if as_json else text

    history = body("%F %R,p1,T,{}", "%F %R,p2,T,1{}", "%F %R,p1,F,2{}", "%F %R,p2,F,3{}")
    assert live(history, body("%F %R,p2,T,{}", hours=[9])).columns == {"p2.T": [9.5]}


def test_one_row_of_a_long_table_with_odd_names_is_still_long():
    history = table("When,What,Avg", "%F %R,TI1,10{}", "%F %R,FI2,{}")
    assert live(history, table("When,What,Avg", "%F %R,FI2,{}", hours=[9])).columns == {"FI2": [9.5]}


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("time,tag,value,Chk", "%F %R,a,{},7", "%F %R,a,0,3"),
        ("time,tag,value,Word", "%F %R,a,{},Good", "%F %R,a,5,Bad"),
        ("time,a,Status", "%F %R,{},", "%F %R,5,M"),
    ],
)
def test_a_quality_column_is_remembered(header, good, bad):
    history = table(header, good) + table("", bad, hours=[8]).lstrip() + table("", good, hours=[9]).lstrip()
    assert live(history, table(header, bad, hours=[10])).columns == {"a": [None]}
    assert live(history, table(header, good, hours=[10])).columns == {"a": [10.5]}


def test_a_setting_overrules_what_is_remembered():
    header, memory = "time,a,Status", LayoutMemory()
    Read(table(header, "%F %R,{},") + table("", "%F %R,5,M", hours=[8]).lstrip(), memory=memory)
    assert Read(table(header, "%F %R,5,M", hours=[9]), memory=memory, columns={"quality": False}).columns == {"a": [5]}


def test_telegraf_sources_that_share_a_field_are_never_merged():
    both, model = "u,pump=p1 speed=1 1741068000\nu,pump=p2 speed=2 1741068000\n", {"features": ["speed"]}
    assert live(both, "u,pump=p2 speed=3 1741068060\n", model=model).columns == {"p2.speed": [3]}
    assert Read(both, model, aliases={"p1.speed": "speed"}).columns == {"speed": [1], "p2.speed": [2]}


def test_one_stray_telegraf_source_does_not_rename_a_tag():
    assert Read("u,pump=p1 speed=1 1741068000\nu,pump=P1 speed=2 1741068060\n").columns == {"speed": [1, 2]}
    stray = "u,pump=p1. speed=1 1741068000\nu,pump=p1 speed=2 1741068060\n"
    assert live(stray, "u,pump=p1 speed=3 1741068120\n").columns == {"speed": [3]}
