import pytest

from tests.support.exports import Lab, Read, workbook
from trimtab.base.limits import MAX_MAGNITUDE
from trimtab.base.readings import category_code

T, U = "2025-03-14T06:00:00Z", "2025-03-14T07:00:00Z"


def pi(name, *pairs):
    return {"Name": name, "Items": [{"Timestamp": time, "Value": value} for time, value in pairs]}


@pytest.mark.parametrize(
    "data",
    [
        f"time,TI1,U2.TI1\n{T},1,\n{U},Bad,2\n",
        f"time,u2.ti1 [C],u2.ti1 [C] quality\n{T},1,Good\n{U},2,Good\n",
        f"tag,time,value\nU2.TI1,{U},2\nTI1,{T},1\nTI1,{U},Bad\n",
        f"time,TI1,time,U2.TI1\n{T},1,{U},2\n",
        {"rows": [{"timestamp": T, "TI1": 1}, {"timestamp": U, "U2.TI1": 2, "TI1": None}]},
        {"columns": ["timestamp", "U2.TI1", "TI1"], "data": [[T, None, 1], [U, 2, None]]},
        {"Items": [pi("TI1", (T, 1)), pi("U2.TI1", (U, 2))]},
        "m TI1=1 1741932000\nm U2.TI1=2 1741935600\n",
    ],
    ids=range(8),
)
def test_an_old_and_a_new_name_are_one_tag(data):
    read = Read(data, aliases={"U2.TI1": "TI1"})
    assert (read.times, read.columns) == ([T, U], {"TI1": [1, 2]})


def test_an_alias_applies_once_so_tags_can_be_swapped():
    for data in ({"rows": [{"A": 1, "B": 2}, {"B": 2, "A": 1}]}, f"time,A,time,B\n{T},1,{T},2\n{U},1,{U},2\n"):
        assert Read(data, aliases={"A": "B", "B": "A"}).columns == {"B": [1, 1], "A": [2, 2]}


def test_two_names_that_disagree_give_no_reading():
    read = Read("A,B\n1,1\n2,3\n", aliases={"B": "A"})
    assert (read.columns, read.warnings) == ({"A": [1, None]}, {"alias_conflict": 1})


def test_the_target_and_an_analysis_can_have_an_alias():
    assert Read("A,y,y2\n1,5,\n2,,6\n", {"target": "y"}, aliases={"y2": "y"}).table.targets == [5, 6]
    text = f"sampled_at,analysis,result\n{T},y,1\n{T},z,9\n{U},y2,2\n"
    assert Lab(text, {"target": "y"}, aliases={"y2": "y"}).values == [1, 2]


def test_category_codes_never_change():
    assert category_code(" Grade  A") == category_code("grade a") == 1202112397009174 < MAX_MAGNITUDE
    assert [category_code(text) for text in ("7", "007", "7.0", "-2", "True")] == [7, 7, 7, -2, 1]
    assert category_code("1234567890123456781") != category_code("1234567890123456782")


@pytest.mark.parametrize(
    "data",
    [
        f"time;Grade;TI1\n{T};1E5;1,5\n{U};12;2,5\n",
        f"tag,time,value\nGRADE,{T},1e5\nGRADE,{U},12.0\n",
        workbook([["time", "Grade"], [T, "1E5"], [U, 12]]),
        {"rows": [{"timestamp": T, "Grade": "1E5 "}, {"timestamp": U, "Grade": 12}]},
        {"Items": [pi("Grade", (T, {"Name": "1E5", "Value": 3}), (U, {"Name": "12", "Value": 4}))]},
        'm Grade="1E5" 1741932000\nm Grade=12i 1741935600\n',
    ],
    ids=range(6),
)
def test_a_category_has_one_code_in_every_format(data):
    read = Read(data, categories=["Grade"])
    assert (read.columns["Grade"], read.warnings) == ([category_code("1E5"), 12], {})


def test_a_historians_fault_is_no_category():
    read = Read(f"time,Mode\n{T},I/O Timeout\n{U},Shutdown\n", categories=["Mode"])
    assert (read.columns, read.warnings) == ({"Mode": [None, category_code("shutdown")]}, {"bad_value": 1})
