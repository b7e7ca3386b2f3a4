"""A column that judges the readings is obeyed or asked about, and one that does not is left alone."""

import pytest

from tests.support.exports import Read, refusal

TIMES = [f"2025-03-20T10:0{minute}:00Z" for minute in range(5)]
RIGHT = {"a": [56.7, 58.5, None, 56.6, 56.4], "b": [234.9, 243.1, 234.1, 240.2, 244.8]}


def long(name, good, bad, stand_in=58.5):
    lines = [
        f"{tag},{time},{values[row] or stand_in},{good if values[row] else bad}"
        for row, time in enumerate(TIMES)
        for tag, values in RIGHT.items()
    ]
    return "\n".join([f"tag,time,value,{name}", *lines])


def wide(header, good, bad, stand_in=58.5):
    lines = [
        f"{time},{a or stand_in},{good if a else bad},{b},{good}"
        for time, a, b in zip(TIMES, *RIGHT.values(), strict=True)
    ]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Confidence", 100, 0),
        ("CONFIDENCE", 100, -1),
        ("Validity", 1, 0),
        ("is_valid", "true", "false"),
        ("Valid", "Y", "N"),
        ("Error", 0, 17),
        ("Status", "", "S"),
        ("Flag", "", "*"),
        ("Zustand", "Good", "Comm Fail"),
    ],
)
def test_a_long_tables_quality_needs_no_setting_where_it_is_plain(name, good, bad):
    assert Read(long(name, good, bad)).columns == RIGHT


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("Validity", 0, 1), ("Status", "V", "I"), ("QF", "A", "X"), ("Kod", 3, 8)]
)
def test_unknown_codes_are_told_by_their_readings_or_asked_about(name, good, bad):
    shown = Read(long(name, good, bad, stand_in=0))
    assert (shown.columns, shown.warnings) == (RIGHT, {"bad_quality": 1})
    text = long(name, good, bad)
    assert refusal(Read, text) == "input.quality"
    assert Read(text, quality=[good]).columns == Read(text, quality=[good], columns={"quality": name}).columns == RIGHT
    assert Read(text, columns={"quality": False}).columns["a"][2] == 58.5


@pytest.mark.parametrize(
    ("name", "usual", "other"),
    [("Substituted", "false", "true"), ("Comment", "", "checked by hand"), ("Mode", "AUTO", "MANUAL")],
)
def test_other_columns_do_not_judge(name, usual, other):
    read = Read(long(name, usual, other))
    assert (read.columns["a"][2], read.warnings) == (58.5, {})


def test_a_shift_does_not_judge():
    lines = [f"{tag},{time},{row + 1},{'AABAA'[row]}" for row, time in enumerate(TIMES) for tag in "ab"]
    assert Read("\n".join(["tag,time,value,Shift", *lines])).columns["a"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Time,a,Sts_00,b,Sts_01", "", "E"),
        ("Time,a,Status,b,Status", "", "U"),
        ("Time,a,a_flag,b,b_flag", "", "M"),
        ("Time,a,a Confidence,b,b Confidence", 100, 0),
        ("Time,a,aValid,b,bValid", "TRUE", "FALSE"),
        ("Time,a,Validity,b,Validity", 1, 0),
        ("Time,a,Q_a,b,Q_b", "Good", "Bad"),
        ("Time,a,Quality,b,Quality.1", "Good", "Bad"),
    ],
)
def test_a_quality_beside_each_tag(header, good, bad):
    assert Read(wide(header, good, bad)).columns == RIGHT


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [("Time,a,a_qc,b,b_qc", 1, 4), ("Time,a,a Status,b,b Status", "V", "C"), ("Time,a,a_q,b,b_q", 192, 24)],
)
def test_unknown_codes_beside_each_tag_are_asked_about(header, good, bad):
    assert refusal(Read, wide(header, good, bad)) == "input.quality"
    assert Read(wide(header, good, bad), quality=[good]).columns == RIGHT


def test_a_pumps_status_and_a_class_are_no_qualities():
    assert list(Read(wide("Time,a,a status,b,Flag", 1, 0, stand_in=0)).columns) == ["a", "a status", "b", "Flag"]
    assert Read("x,Quality\n1,A\n2,B\n3,A\n4,A\n").columns == {"x": [1, 2, 3, 4]}


def test_a_quality_word_that_is_not_known_names_the_setting():
    text = long("quality", "Bueno", "Malo")
    assert "'Bueno' count as missing. If that means good, list it in `input.quality`." in Read(text).messages
    declared = Read(text, quality=["Bueno"])
    assert declared.columns == RIGHT
    assert "input.quality" not in declared.messages + Read(long("quality", "Good", "Bad")).messages


def test_a_quality_for_whole_rows_is_named_so_that_it_can_be_made_the_target():
    text = "x,y,Quality\n1,2,good\n3,4,bad\n"
    read = Read(text)
    assert (read.columns, read.upload.quality_columns) == ({"x": [1, None], "y": [2, None]}, ["Quality"])
    assert Read(text, {"task": "classification", "target": "Quality"}).table.targets == ["good", "bad"]


@pytest.mark.parametrize("marker", ["$RT_DIS$", "#RESTART#", "<logging stopped>", "*** EOF ***"])
def test_a_loggers_markers_are_no_tags(marker):
    read = Read(long("quality", "Good", "Bad") + f"\n{marker},2025-03-20T10:04:30Z,0,Good")
    assert (read.columns, read.warnings) == (RIGHT, {"marker": 1, "bad_quality": 1})


def test_in_ignitions_sql_tables_0_is_bad():
    assert Read(long("dataintegrity", 192, 0), quality="ignition").columns == RIGHT
    assert Read(long("quality", 192, 0), quality="ignition-sql").columns == RIGHT


def test_avevas_first_row_is_good():
    header = "DateTime,TagName,Value,Quality,QualityDetail,OPCQuality"
    text = f"{header}\n{TIMES[0]},a,1.5,133,192,192\n{TIMES[1]},a,2.5,133,24,24\n"
    assert Read(text).columns == {"a": [1.5, None]}
