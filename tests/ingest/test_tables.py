from datetime import datetime

import numpy as np
import pytest

from tests.support.exports import Read, workbook
from trimtab.base.errors import InputError

T, U = "2025-03-14 06:00:00", "2025-03-14 06:01:00"
TIMES = ["2025-03-14T06:00:00Z", "2025-03-14T06:01:00Z"]
COLUMNS = {"TI1": [1.5, 1.6], "FI2": [2.5, 2.6]}
WIDE = f"Time,TI1,FI2\n{T},1.5,2.5\n{U},1.6,2.6\n"
DATA = WIDE.partition("\n")[2]
SEMICOLONS = WIDE.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "tabs": WIDE.replace(",", "\t"),
    "bars": WIDE.replace(",", "|"),
    "gaps": WIDE.replace(",", "   "),
    "padding": WIDE.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "decimal commas and tabs": SEMICOLONS.replace(";", "\t"),
    "quoted decimal commas": f'Time,TI1,FI2\n{T},"1,5","2,5"\n{U},"1,6","2,6"\n',
    "trailing separators": SEMICOLONS.replace("\n", ";\n"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "windows line ends": WIDE.replace("\n", "\r\n"),
    "old mac line ends": WIDE.replace("\n", "\r"),
    "no last line end": WIDE.strip(),
    "byte-order mark": WIDE.encode("utf-8-sig"),
    "utf-16": WIDE.replace(",", "\t").encode("utf-16"),
    "windows-1252 units": f"Time,TI1,FI2\n,°C,m³/h\n{DATA}".encode("cp1252"),
    "each line one cell": "".join(f'"{line}"\r\n' for line in WIDE.splitlines()),
    "title rows": f"Debutaniser report\nFrom:,{T}\nRows:,2\n\n{WIDE}",
    "descriptions above": f"Description,Tray 6 temperature,Feed flow\nTag,TI1,FI2\nUnit,C,t/h\n{DATA}",
    "inches in a description": f'Time,TI1,FI2\n,Tray,6" line\n{DATA}',
    "blank rows and columns": f"\n,,,,\n,Time,TI1,,FI2\n,{T},1.5,,2.5\n,,,,\n\n,{U},1.6,,2.6\n,,,,\n",
    "footer": f"{WIDE}\nAverage,1.55,2.55\nStd Dev,0.1,0.1\nPage 1 of 1\n",
    "header on each page": f"Time,TI1,FI2\n{T},1.5,2.5\nTime,TI1,FI2\n{U},1.6,2.6\n",
    "newest first": f"Time,TI1,FI2\n{U},1.6,2.6\n{T},1.5,2.5\n",
    "time last": f"TI1,FI2,When\n1.5,2.5,{T}\n1.6,2.6,{U}\n",
    "pandas index": f"Unnamed: 0,Time,TI1,FI2\n0,{T},1.5,2.5\n1,{U},1.6,2.6\n",
    "comments": f'Time,TI1,FI2,Remark\n{T},1.5,2.5,"two\nlines, here"\n{U},1.6,2.6,\n',
    "date and time apart": "Date,Time,TI1,FI2\n14/03/2025,06:00,1.5,2.5\n14/03/2025,06:01,1.6,2.6\n",
    "date once a day": "Date,Time,TI1,FI2\n14/03/2025,06:00,1.5,2.5\n,06:01,1.6,2.6\n",
    "a time for each tag": f"TI1,,,FI2,\n{T},1.5,,{T},2.5\n{U},1.6,,{U},2.6\n",
    "names above the values": f",TI1,,FI2\n{T},1.5,{T},2.5\n{U},1.6,{U},2.6\n",
    "serials after the values": ",TI1,,FI2\n1.5,45730.25,2.5,45730.25\n1.6,45730.2506944,2.6,45730.2506944\n",
    "suffixes": f"TI1 Time,TI1 ValueY,FI2 Time,FI2 ValueY\n{T},1.5,{T},2.5\n{U},1.6,{U},2.6\n",
    "long": f"Tag Name,Time Stamp,Value,Units\nTI1,{T},1.5,C\nFI2,{T},2.5,t\nti1,{U},1.6,C\nFI2 ,{U},2.6,t\n",
    "long from sql": f"DateTime,TagName,Value\n----,----,----\n{T},TI1,1.5\n{T},FI2,2.5\n{U},TI1,1.6\n{U},FI2,2.6\n\n"
    "(4 rows affected)\n",
    "workbook of dates": workbook(
        [["Report"], [], ["Time", "TI1", "FI2"], [datetime(2025, 3, 14, 6), 1.5, 2.5], [U, "1.6", 2.6]]
    ),
    "workbook from 1904": workbook(
        [["Time", "TI1", "FI2"], [datetime(2025, 3, 14, 6), 1.5, 2.5], [datetime(2025, 3, 14, 6, 1), 1.6, 2.6]],
        date_1904=True,
    ),
    "workbook with each line in one cell": workbook([[line] for line in SEMICOLONS.splitlines()]),
    "workbook whose dates drift": workbook(
        [["Time", "TI1", "FI2"], [datetime(2025, 3, 14, 5, 59, 59, 997_000), 1.5, 2.5], [U, 1.6, 2.6]]
    ),
    "workbook with a cover": workbook([["Notes"]], [["Time", "TI1", "FI2"], [T, 1.5, 2.5], [U, 1.6, 2.6]]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(name):
    read = Read(SAME_TABLE[name], timezone="UTC")
    assert (read.times, read.columns) == (TIMES, COLUMNS)


def test_spaces_in_names_do_not_split_a_tab_separated_file():
    assert list(Read(f"Zeit\tPI 203\tFI2\n{T}\t1,5\t2,5\n{U}\tI/O Timeout\t2,6\n").columns) == ["PI 203", "FI2"]


def test_tags_come_back_as_the_model_spells_them():
    assert list(Read(WIDE, {"features": ["ti1"]}).columns) == ["ti1", "FI2"]
    assert list(Read(WIDE, known=["Fi2"]).columns) == ["TI1", "Fi2"]


def test_units_after_a_configured_name_are_not_part_of_it():
    read = Read("TI1 [°C],TI1[2],FI2 (t/h),C4 (%)\n1,2,3,4\n", {"features": ["TI1"], "target": "C4"})
    assert (list(read.columns), read.table.targets) == (["TI1", "TI1[2]", "FI2 (t/h)"], [4])


@pytest.mark.parametrize("name", ["≤", "Δp", "°C", "温度", "µ‰"])
def test_short_utf_8_is_never_taken_for_windows_1252(name):
    assert list(Read(f"{name};b\n1;2\n").columns) == [name, "b"]


def test_an_encoding_can_be_declared():
    assert Read("Teplota č,b\n1,2\n".encode("cp1250"), encoding="cp1250").columns == {"Teplota č": [1], "b": [2]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "1\u00a0000"], [1234.5, 1000]),
        (["1'234.5", "−2.5"], [1234.5, -2.5]),
        (["1,5E+03", "TRUE"], [1500, 1]),
    ],
)
def test_numbers_as_locales_write_them(cells, expected):
    assert Read(f"Time;F\n{T};{cells[0]}\n{U};{cells[1]}\n").columns == {"F": expected}


def test_thousands_separators_in_every_cell_of_a_long_file():
    numbers = np.arange(3_000) * 1_001.5
    assert Read("F\tG\n" + "".join(f"{number:,}\t1\n" for number in numbers)).columns["F"] == numbers.tolist()


def test_a_mark_that_could_mean_either_is_not_guessed():
    text = f'Time,F\n{T},"1,234"\n{U},987\n'
    with pytest.raises(InputError, match=r"line 2, '1,234'.*input\.decimal"):
        Read(text)
    assert Read(text, decimal=",").columns == {"F": [1.234, 987]}


@pytest.mark.parametrize(
    "cell", ["I/O Timeout", "Bad Input", "#REF!", "[-11059] No Good Data", "1.#QNAN", "NaN", "-inf", "1e300", "ca. 5"]
)
def test_a_bad_cell_is_missing_and_counted(cell):
    read = Read(WIDE.replace("1.6", cell), timezone="UTC")
    assert (read.columns, read.warnings) == ({**COLUMNS, "TI1": [1.5, None]}, {"bad_value": 1})
    assert "TI1" in read.messages


def test_a_tag_that_is_faulty_throughout_stays_a_tag():
    assert Read(f"Time,TI1,FI2\n{T},Bad,1\n{U},Shutdown,2\n").columns["TI1"] == [None, None]


def test_sentinels_are_missing():
    read = Read(WIDE.replace("1.6", "-9999"), timezone="UTC", missing=[-9999])
    assert (read.columns["TI1"], read.warnings) == ([1.5, None], {"sentinel": 1})


def test_on_the_grid_a_blank_cell_holds_and_a_bad_one_does_not():
    assert Read(f"Time,TI1,FI2\n{T},1,2\n{U},,Bad\n", interval="1m").columns == {"TI1": [1, 1], "FI2": [2, None]}


@pytest.mark.parametrize(
    ("scheme", "good", "bad"),
    [
        ("opc-da", [192, 210], [0, 24, 90]),
        ("opc-ua", [0, "0x00960000"], ["0x40000000", "0x80000000", -2147483648]),
        ("aveva", [0], [1, 16]),
        ("ip21", [0, 4], [1, 2, 5, 6]),
        ("ignition", [0, 192, 203], [256, 512, -2147483133]),
        (None, ["Good", "OK (0x0)", ""], ["Bad", "Uncertain", "I/O Timeout", "StatusBad (0x80000000)"]),
    ],
)
def test_quality_schemes(scheme, good, bad):
    lines = "".join(f"TI1,2025-03-14T06:{minute:02}Z,246,{code}\n" for minute, code in enumerate(good + bad))
    read = Read("tag,time,value,quality\n" + lines, quality=scheme)
    assert (read.columns["TI1"], read.warnings) == ([246] * len(good) + [None] * len(bad), {"bad_quality": len(bad)})


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("IsGood", "True", "False"), ("Data Status", "Good", "Odd"), ("q", "192 Good", "0 Bad")]
)
def test_a_long_tables_quality_under_other_names(name, good, bad):
    assert Read(f"tag,time,value,{name}\nTI1,{T},1,{good}\nTI1,{U},246,{bad}\n").columns == {"TI1": [1, None]}


def test_a_workbook_faster_than_a_second_keeps_its_fractions():
    rows = [[datetime(2025, 3, 14, 6, 0, 0, micros), 1] for micros in (100_000, 200_000)]
    assert [time[17:21] for time in Read(workbook([["Time", "a"], *rows])).times] == ["00.1", "00.2"]


def test_a_numeric_quality_needs_its_scheme():
    with pytest.raises(InputError, match=r"'0' in line 2.*input\.quality"):
        Read(f"tag,time,value,quality\nTI1,{T},1,0\n")


@pytest.mark.parametrize(
    "header",
    [
        "Time,TI1,TI1.Quality,FI2,FI2.Quality",
        "Time,TI1,TI1_Q,FI2,FI2_Q",
        "Time,TI1,Quality,FI2,Quality",
        ",TI1,,FI2,\nTime,Value,Quality,Value,Quality",
        ",TI1,TI1,FI2,FI2\nTime,Value,Status,Value,Status",
    ],
)
@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), (192, 0)])
def test_a_quality_beside_each_tag(header, good, bad):
    read = Read(f"{header}\n{T},1,{good},2,{bad}\n{U},3,{bad},4,{good}\n", quality="opc-da")
    assert read.columns == {"TI1": [1, None], "FI2": [None, 4]}


def test_a_time_a_value_and_a_quality_under_each_name():
    text = f"TI1,,,FI2,,\nTime,Value,Quality,Time,Value,Quality\n{T},1,Good,{T},2,Bad\n{U},3,Bad,{U},4,Good\n"
    assert Read(text).columns == {"TI1": [1, None], "FI2": [None, 4]}


def test_a_tag_that_only_sounds_like_a_quality_or_a_time_is_a_tag():
    read = Read("quality,Pump status,Residence time\n5,1,30\n6,0,31\n")
    assert (read.times, list(read.columns)) == (None, ["quality", "Pump status", "Residence time"])


def test_a_garbled_tag_name_costs_only_its_reading():
    read = Read(f"tag,time,value\nTI1,{T},1\nT\x1bI1,{U},2\n", timezone="UTC")
    assert (read.columns, read.warnings) == ({"TI1": [1]}, {"no_tag": 1})


def test_workbook_numbers_keep_their_digits():
    read = Read(workbook([["a", "b"], [1.234, 1.23456789012e-7], [2.345, 1]]))
    assert (read.columns["a"], read.columns["b"][0]) == ([1.234, 2.345], 1.23456789012e-7)


def test_a_file_that_was_cut_short_loses_only_its_last_line():
    read = Read(f"{WIDE}2025-03-14 06:02:00,1", timezone="UTC")
    assert (read.columns, read.warnings) == (COLUMNS, {"cut_short": 1})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (" \n", "is empty"),
        ("Time,TI1\n", "no rows of data"),
        (DATA, "no header"),
        ("a,A\n1,2\n", "Two columns are named"),
        (f"Time,TI1\n{T},1,5\n", "more cells in line 2"),
        (f'Time,TI1\n{T},"1\n{U},2\n', "quote in line 2"),
        (f"{WIDE}\nTime,PI3,LI4\n{DATA}", "second table starts in line 5"),
        (f"Tag,{T},{U}\nTI1,1,2\nFI2,3,4\n", "Transpose"),
        ("tag,value\nTI1,1\n", "no time column"),
        ("<html>Sign in</html>", "HTML"),
        (b"\xd0\xcf\x11\xe0 old", "damaged or password-protected"),
        (b"\x1f\x8b\x08 cut", "gzip data is damaged"),
        (workbook([["a"], [1]])[:-40], "workbook is damaged"),
        (WIDE.encode("utf-16-le"), "input.encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        Read(data)
