import gzip
import io
import zipfile

import pytest

from tests.support.exports import Lab, Read, workbook
from trimtab.base.errors import LimitError
from trimtab.base.limits import MAX_NAME_LENGTH, MAX_ROWS, MAX_TAGS
from trimtab_service.ingest import limits

T = "2025-03-14T06:00:00Z"
SHEET = "xl/worksheets/sheet1.xml"


def repacked(book, name, change):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for part in source.namelist():
            target.writestr(part, change(source.read(part)) if part == name else source.read(part))
    return packed.getvalue()


def with_tags(count):
    tags = [f"t{number}" for number in range(count)]
    return {
        "rows": {"rows": [{"timestamp": T, "target": 1, **dict.fromkeys(tags, 1)}]},
        "columns": {"columns": tags, "data": [[1] * count]},
        "wide": f"time,{','.join(tags)}\n{T}{',1' * count}\n",
        "long": "tag,time,value\n" + "".join(f"{tag},{T},1\n" for tag in tags),
        "line protocol": "".join(f"u {tag}=1 1741932000\n" for tag in tags),
    }


@pytest.mark.parametrize("shape", with_tags(1))
def test_tags_up_to_the_limit_and_no_more(shape):
    assert len(Read(with_tags(MAX_TAGS)[shape]).columns) == MAX_TAGS
    with pytest.raises(LimitError, match="2,000 tags"):
        Read(with_tags(MAX_TAGS + 1)[shape])


def test_rows():
    with pytest.raises(LimitError, match="5,000,000 rows"):
        Read(b"a,b\n" + b"1,2\n" * (MAX_ROWS + 1))


def test_a_wide_header_over_many_short_lines():
    with pytest.raises(LimitError, match="cells"):
        Read(b"a," * 2_000 + b"\n" + b"1\n" * 200_000)


def test_names():
    assert Read({"rows": [{"x" * MAX_NAME_LENGTH: 1}]}).columns
    with pytest.raises(LimitError, match="longer than 256"):
        Read({"rows": [{"x" * (MAX_NAME_LENGTH + 1): 1}]})


@pytest.mark.parametrize("opening", ["[", '{"rows":'])
def test_nesting(opening):
    with pytest.raises(LimitError, match="nested"):
        Read(opening * 100_000)


def test_an_endless_line():
    with pytest.raises(LimitError, match="in one line"):
        Read(b"a" * (limits.MAX_LINE_BYTES + 1))


def test_a_gzip_bomb():
    with pytest.raises(LimitError, match="once unpacked"):
        Read(gzip.compress(b"0" * 2**20) * 200)


def test_a_workbook_that_unpacks_too_far(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**20)
    with pytest.raises(LimitError, match="once unpacked"):
        Read(repacked(workbook([["a"], [1]]), SHEET, lambda xml: xml + b" " * 2**20))


def test_a_workbook_with_one_cell_far_away():
    with pytest.raises(LimitError, match="cells in its workbook"):
        Read(repacked(workbook([["a"], [1]]), SHEET, lambda xml: xml.replace(b'r="A2"', b'r="ZZ1000000"')))


def test_a_workbook_that_repeats_one_long_text():
    with pytest.raises(LimitError, match="once unpacked"):
        Read(workbook([["x" * 32_000] * 100] * 200))


def test_lab_results(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LAB_RESULTS", 2)
    for body in ("sampled_at,result\n" + f"{T},1\n" * 3, {"batch_id": "b", "values": [1, 2, 3]}):
        with pytest.raises(LimitError, match="lab results"):
            Lab(body)


def test_many_kinds_of_bad_cell_cannot_flood_a_reply():
    read = Read("a,b\n1,2\n" + "".join(f"fault {number},1\n" for number in range(2_000)))
    assert read.warnings == {"bad_value": 2_000}
    assert len(read.messages) < 2_000


def test_sparse_rows_cannot_stand_for_a_huge_table():
    rows = [{"timestamp": 1_741_932_000 + row, f"t{row % 2_000}": 1} for row in range(3_000)]
    assert len(Read({"rows": rows[:1_000]}).columns) == 1_000
    for body in (
        {"rows": rows},
        {"records": rows},
        gzip.compress(b"a," * 1_999 + b"b\n" + (b"1" + b"," * 1_999 + b"\n") * 3_000),
    ):
        with pytest.raises(LimitError, match="2,000,000 cells, empty ones included"):
            Read(body)


def test_a_gateways_nesting():
    with pytest.raises(LimitError, match="levels deep"):
        Read('{"a":' * 500 + "1" + "}" * 500)
