"""Lab files whose columns have other names, or say more than the usual ones."""

import pytest

from tests.support.exports import Lab, refusal
from trimtab.base.errors import InputError, Warnings
from trimtab.base.readings import ClassSpellings

TIMES = ["2025-04-15T01:30:00Z", "2025-04-15T14:45:00Z", "2025-04-16T06:00:00Z"]
CLOCKS = [(15, 1, 30), (15, 14, 45), (16, 6, 0)]
NITRATE = {"target": "Nitrate"}


def columns(**named):
    return {"labels": {"columns": named}}


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("Sample Date;Sample Time;Result", "2025-04-{0};{1}{2:02};1.5"),
        ("Date Sampled;Sample ID;Result;Time Sampled", "2025-04-{0};S{1};1.5;{1:02}:{2:02}"),
        ("Date;Analysis;Result;Sample Time", "2025-04-{0};C4;1.5;{1:02}{2:02}"),
        (
            "Collection Date;Report Date;Collection Time;Report Time;Result",
            "2025-04-{0};2025-04-20;{1}.{2:02};09.10;1.5",
        ),
        ("Probe;Probenahmedatum;Ergebnis;Probenahmezeit", "S{1};{0}.04.2025;1,5;{1:02},{2:02}"),
        (
            "ActivityStartDate;ActivityStartTime/Time;ActivityStartTime/TimeZoneCode;Result",
            "2025-04-{0};{1}:{2:02}:00;UTC;1.5",
        ),
        ("Sample Date;Result;Retention time;Drawn", "2025-04-{0};1.5;03:20;{1}:{2:02}"),
        ("Date;Heure;Result", "{0}/04/2025;{1}h{2:02};1.5"),
        ("Sample;Year;Month;Day;Time;Result", "S{1};2025;4;{0};{1:02}{2:02};1.5"),
    ],
)
def test_a_samples_clock_is_joined_to_its_date(header, line):
    lab = Lab("\n".join([header, *(line.format(*clock) for clock in CLOCKS)]), timezone="UTC")
    assert (lab.times, lab.values) == (TIMES, [1.5] * 3)


@pytest.mark.parametrize("named", ["Drawn", "At"])
def test_either_half_of_the_sample_time_can_be_declared(named):
    text = "Drawn,Out,Result,At\n" + "".join(f"2025-04-{d},2025-04-20 09:00,1.5,{h:02}{m:02}\n" for d, h, m in CLOCKS)
    assert Lab(text, columns(sampled_at=named)).times == TIMES


def test_a_clock_that_cannot_be_read_is_not_dropped():
    assert (
        refusal(Lab, "Sample Date,Sample Time,Result\n2025-04-15,early,1\n2025-04-16,late,2\n") == "input.time_format"
    )


def test_each_time_has_its_own_zone():
    (result,) = Lab(
        "Sampled,Reported (UTC),Result\n2025-04-15 08:00,2025-04-15 07:00,1\n", timezone="Europe/Berlin"
    ).results
    assert result.result_at - result.sampled_at == 3_600_000_000


def two_analyses(header, line):
    rows = [
        (n, time, name, value + n / 10)
        for n, time in enumerate(TIMES)
        for name, value in (("Nitrate", 4.5), ("Sulfate", 93.5))
    ]
    return "\n".join(
        [header, *(line.format(*row, own=at, cas=f"{len(row[2]) + at % 2}-55-8") for at, row in enumerate(rows))]
    )


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("sample_id,sampled_at,cas,Kenmerk,result", "S{0},{1},{cas},{2},{3}"),
        ("sampled_at,what,result,Analyst", "{1},{2},{3},A{own}"),
        ("sample_id,sampled_at,CharacteristicName,ResultMeasureValue,Limit", "S{own},{1},{2},{3},0.5"),
        ("Sample,Taken,Parameter,Gehalt", "S{0},{1},{2},{3}"),
        ("Sample,Taken,Test,Item,Result", "S{0},{1},IC,{2},{3}"),
        ("Date,Stof,Gehalte", "{1},{2},{3}"),
        ("Sample,Taken,Parameter,Result", "S{0},{1},{2},{3} mg/L"),
    ],
)
def test_analyses_are_never_merged(header, line):
    text = two_analyses(header, line)
    assert Lab(text, NITRATE).values == [4.5, 4.6, 4.7]
    assert refusal(Lab, text) == "labels.analysis"


def test_analyses_with_a_sample_each_are_told_by_their_levels():
    lines = zip("ABCD", ("Flash", "Density", "Density", "Flash"), (61, 0.84, 0.85, 63), strict=True)
    text = "Sample,Taken,Bestimmung,Result\n" + "".join(
        f"{id_},{TIMES[0]},{name},{value}\n" for id_, name, value in lines
    )
    assert refusal(Lab, text) == "labels.analysis"
    assert (
        Lab(text.replace("Bestimmung", "Grade")).values
        == Lab(text, columns(value="Result")).values
        == [61, 0.84, 0.85, 63]
    )


def test_a_samples_id_is_found_under_another_name():
    text = f"sys_sample_code,sampled_at,result\nE1,{TIMES[0]},1\n"
    assert Lab(text).results[0].sample_id == "E1"


def test_analyses_in_json_are_never_merged():
    rows = [
        {"timestamp": TIMES[0], "value": 4.5, "kenmerk": "Nitrate"},
        {"timestamp": TIMES[0], "value": 93, "kenmerk": "Sulfate"},
    ]
    assert Lab({"rows": rows}, NITRATE).values == [4.5]


def test_a_file_without_results_is_refused_with_the_columns_that_it_has():
    text = two_analyses("Sample,Taken,Parameter", "S{0},{1},{2}")
    with pytest.raises(InputError, match="'Sample', 'Taken', 'Parameter'"):
        Lab(text, NITRATE)


def test_a_result_among_several_numbers_is_declared():
    text = two_analyses("Sample,Taken,Parameter,First,Second", "S{0},{1},{2},{3},{3}1")
    assert refusal(Lab, text, NITRATE) == "labels.columns.value"
    assert Lab(text, NITRATE | columns(value="First")).values == [4.5, 4.6, 4.7]


def test_sample_points_under_another_name_are_never_merged():
    text = two_analyses("Taken,Tank,C4,C5", "{1},{2},{3},{3}1")
    assert refusal(Lab, text, {"target": "C4"}) == "labels.sample_point"


def test_retests_by_two_analysts_are_one_analysis():
    assert Lab(f"Sample,Taken,Analyst,Result\nA,{TIMES[0]},ND,1.1\nA,{TIMES[0]},KS,1.2\n").values == [1.1, 1.2]


def marked(name, plain, bound):
    lines = zip([*TIMES, "2025-04-17T06:00:00Z"], (3.4, 2, 2, 5.1), (plain, bound, bound, plain), strict=True)
    return f"sampled_at,result,{name}\n" + "".join("{},{},{}\n".format(*line) for line in lines)


@pytest.mark.parametrize(
    ("name", "plain", "bound"),
    [
        *(("Teken", "=", "<"), ("remark_cd", "", "<"), ("Note", "", "ND"), ("lab_qualifiers", "J", "U")),
        *(("detect_flag", "Y", "N"), ("NonDetect", "FALSE", "TRUE"), ("Censored", "0", "1"), ("<LOD", "", "x")),
        *(("Condition", "", "Not Detected"), ("Comment", "fine", "Below detection limit"), ("Status", "", "<LOQ")),
    ],
)
def test_a_bound_in_a_column_of_its_own(name, plain, bound):
    assert [result.qualifier for result in Lab(marked(name, plain, bound)).results] == ["", "<", "<", ""]


@pytest.mark.parametrize(("plain", "bound"), [("", "*"), ("Y", "N"), ("", "K")])
def test_an_unknown_mark_beside_the_lowest_result_is_asked_about(plain, bound):
    text = marked("Kod", plain, bound)
    assert refusal(Lab, text) == "labels.columns.qualifier"
    assert [result.qualifier for result in Lab(text, columns(qualifier="Kod")).results] == ["", "<", "<", ""]


def test_a_specifications_sign_is_no_bound():
    assert [result.qualifier for result in Lab(marked("Spec op", "<", "<")).results] == [""] * 4


@pytest.mark.parametrize(("header", "line"), [("Cu_flag,Cu,Zn_flag,Zn", "{},2.5,,7.5"), ("Cu,q1,Zn,q2", "2.5,{},7.5,")])
def test_a_bound_beside_one_of_several_analyses(header, line):
    text = f"Sample,Taken,{header}\nA,{TIMES[0]},{line.format('<')}\nB,{TIMES[1]},{line.format('')}\n"
    assert [[result.qualifier for result in Lab(text, {"target": name}).results] for name in ("Cu", "Zn")] == [
        ["<", ""],
        ["", ""],
    ]


@pytest.mark.parametrize(
    "header", ["Sample,Sampled,Signed off,Result", "Sample,Date,Signed off,Result", "Batch,Date,Signed off,Result"]
)
def test_a_spare_time_column_does_not_let_the_wrong_retest_win(header):
    lines = [f"A,{TIMES[0]},{TIMES[2]},0.87", f"A,{TIMES[0]},{TIMES[1]},8.7"]
    text = "\n".join([header, *lines])
    assert refusal(Lab, text) == "labels.columns.result_at"
    first, second = Lab(text, columns(result_at="Signed off")).results
    assert first.result_at > second.result_at
    in_order = Lab("\n".join([header, *lines[::-1]]))
    assert (in_order.values, in_order.warnings) == ([8.7, 0.87], {"spare_time": 1})


def test_a_spare_time_in_json_does_not_let_the_wrong_retest_win():
    rows = [{"sample_id": "A", "timestamp": TIMES[0], "signed": TIMES[at], "value": at} for at in (2, 1)]
    assert refusal(Lab, {"rows": rows}) == "labels.columns.result_at"


def test_classes_that_differ_in_letter_case_are_one():
    lab = Lab(
        "sampled_at,result\n"
        + "".join(f"{time},{cell}\n" for time, cell in zip(TIMES, ("Pass", "Fail", "PASS"), strict=True)),
        {"task": "classification"},
    )
    assert (lab.values, lab.warnings) == (["Pass", "Fail", "Pass"], {"class_spelling": 1})


def test_classes_that_a_model_already_tells_apart_stay_apart():
    assert list(map(ClassSpellings(["a", "A", "Pass"], Warnings()), ["A", "a", "PASS", 1])) == ["A", "a", "Pass", 1]


def test_settings_for_the_historians_files_do_not_hinder_the_labs():
    settings = {"header_row": 2, "time_column": "Stamp", "columns": {"tag": "Loop"}, "time_format": "%y/%m/%d %H:%M"}
    assert Lab(f"sampled_at,result\n{TIMES[0]},1\n{TIMES[1]},2\n", **settings).times == TIMES[:2]
