import io
import random
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from tests.support.exports import SAMPLES, Lab, Read, workbook
from trimtab.base.errors import InputError, LimitError

OLD = (SAMPLES.parent / "awkward" / "two_sheets.xls").read_bytes()
MOMENTS = [datetime(2025, 3, 4, 6) + timedelta(hours=hour) for hour in range(4)]
TIMES = [f"{moment.isoformat()}Z" for moment in MOMENTS]


def parquet(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


def sheet(*hours, names=("Time", "a"), level=0):
    return [names, *([MOMENTS[hour], level + hour] for hour in hours)]


def test_an_xls_file_keeps_its_dates_clocks_fractions_and_errors():
    read = Read(OLD)
    assert read.times == [f"2025-{day}T{hour}:00:00Z" for day in ("03-31", "04-01") for hour in ("00", "12")]
    assert read.columns == {"TI1": [1.234, 13.234, 1.234, None], "Pump on": [0, 1, 0, 1]}
    assert read.warnings == {"bad_value": 1}


@pytest.mark.parametrize(
    "times",
    [
        {"at": [moment + timedelta(hours=1) for moment in MOMENTS]},
        {"__index_level_0__": pl.Series([m.replace(tzinfo=UTC) for m in MOMENTS]).dt.convert_time_zone("Asia/Tokyo")},
        {"Date": [date(2025, 3, 4)] * 4, "Time": [time(hour) for hour in range(7, 11)]},
        {"timestamp": [1_741_068_000_000 + 3_600_000 * hour for hour in range(4)], "__index_level_0__": range(4)},
    ],
    ids=["local", "zoned index", "date and clock", "epoch"],
)
def test_parquet_gives_its_numbers_exactly(times):
    columns = {
        "a": [1.234, 1e-12, 1500.0, None],
        "101": pl.Series([0.1, 0.2, float("nan"), 3], dtype=pl.Float32),
        "b": [Decimal("1.250")] * 4,
        "c": [True, False, None, True],
    }
    read = Read(parquet(times | columns), timezone="Europe/Amsterdam", decimal=",", header_row=3)
    assert read.times == TIMES
    assert read.columns == {"a": columns["a"], "101": [0.1, 0.2, None, 3], "b": [1.25] * 4, "c": [1, 0, None, 1]}


def test_parquet_may_be_long_or_a_labs():
    tags = pl.Series(["a", "b", "a", "b"], dtype=pl.Categorical)
    long = parquet({"tag": tags, "time": sorted(MOMENTS[:2] * 2), "value": [1.5, 2.0, 3.0, 4.0], "more": [[1]] * 4})
    assert Read(long).columns == {"a": [1.5, 3], "b": [2, 4]}
    assert Lab(parquet({"Sampled": MOMENTS, "Result": [1.234, 2.0, 3.0, 4.0]})).values == [1.234, 2, 3, 4]


def test_a_small_parquet_file_cannot_stand_for_a_huge_table():
    with pytest.raises(LimitError):
        Read(parquet({"a": pl.zeros(3_000_000, eager=True)}))


@pytest.mark.parametrize("data", [OLD, parquet({"time": MOMENTS, "a": range(4)})], ids=["xls", "parquet"])
def test_a_damaged_file_is_read_or_refused(data):
    with pytest.raises(InputError, match="damaged"):
        Read(data[: len(data) // 3])
    chance = random.Random(1)
    for _ in range(60):
        at = chance.randrange(8, len(data))
        with suppress(InputError):
            Read(data[:at] + chance.randbytes(1) + data[at + 1 :])


def test_sheets_with_the_same_columns_are_joined():
    turned = [["Plant 2"], [], *(row[::-1] for row in sheet(2, 3))]
    read = Read(workbook(sheet(1, 2), turned, sheet(0), sheet(0, 1, names=("Time", "b"))))
    assert (read.times, read.columns) == (TIMES, {"a": [0, 1, 2, 3]})
    assert read.warnings["other_sheets"] == 1


def test_a_month_of_daily_sheets_is_read_whole():
    days = [[("Time", "a"), (datetime(2025, 3, day, 6), day)] for day in range(1, 32)]
    assert Read(workbook(*days)).columns == {"a": list(range(1, 32))}


def test_a_complaint_names_the_sheet_that_a_row_came_from():
    assert "row 3 of sheet 'Sheet2'" in Read(workbook(sheet(0, 1), [*sheet(2), ["?", 1], sheet(3)[1]])).messages


def test_sheets_of_one_period_are_joined_only_if_their_rows_say_whose_they_are():
    with pytest.raises(InputError, match="'Sheet1' and 'Sheet2' have the same columns"):
        Read(workbook(sheet(0, 1, 2), sheet(0, 1, 2, level=10)))
    by_tag = [[("tag", "time", "value"), *((tag, MOMENTS[hour], hour) for hour in (0, 1))] for tag in "ab"]
    assert Read(workbook(*by_tag)).columns == {"a": [0, 1], "b": [0, 1]}


def test_a_lab_file_with_a_sheet_for_each_month():
    months = [[("Sample No", "Sampled", "Result"), (f"S{hour}", MOMENTS[hour], hour + 0.5)] for hour in (0, 1)]
    assert Lab(workbook(*months)).values == [0.5, 1.5]
