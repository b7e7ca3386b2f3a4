import pytest

from tests.support.exports import SAMPLES, Lab, workbook
from trimtab.base.errors import InputError

T, U = "2025-03-14T06:00:00Z", "2025-03-14T07:00:00Z"
C4, CLASSES = {"target": "C4"}, {"task": "classification"}
LIMS = (SAMPLES / "lims_results.csv").read_bytes()


def test_a_model_gets_its_own_analysis_in_file_order():
    lab = Lab(LIMS, C4, timezone="Europe/Amsterdam")
    assert lab.values == [0.82, 1.12, 8.7, 0.87, 0.35, 0.82, None]
    assert lab.results[0].result_at - lab.results[0].sampled_at == 158 * 60_000_000
    assert Lab(LIMS, {**CLASSES, "labels": {"analysis": "spec"}}).values == ["PASS", "FAIL"]


@pytest.mark.parametrize(
    "data",
    [
        f"timestamp,value\n{T},0.8\n{U},0.9\n",
        f"Date,C4\n{T},0.8\n{U},0.9\n",
        "Probe;Probenahme;Analyse;Ergebnis\nS1;14.03.2025 07:00;C4;0,8\nS2;14.03.2025 08:00;c4;0,9\n",
        "Sample Time (UTC),Result\n2025-03-14 06:00,0.8\n2025-03-14 07:00,0.9\n",
        "Sample ID,Sample Date,Sample Time,C4 (wt%),H2S (ppm),Comment\n"
        "S1,14/03/2025,07:00,0.8,<0.01,fine\nS2,14/03/2025,07:30,,1,\nS3,14/03/2025,08:00,0.9,,\n",
        f"Sample Number,Sampled Date,Analysis,Component,Entry\n1,{T},GC,C4,0.8\n1,{T},GC,C5,7\n2,{U},GC,C4,0.9\n",
        f"Lab report\n\nTest,Date Received,Date Sampled,Result,Spec Max\n"
        f"C4,{U},{T},0.8,1\nC4,{U},{U},0.9,1\n\n2 records\n",
        f"tag,time,value,quality\nC4,{T},0.8,Good\nC4,2025-03-14T06:30Z,9,Bad\nTI1,{T},5,Good\nC4,{U},0.9,Good\n",
        workbook([["Sampled", "Result"], [T, 0.8], [U, 0.9]]),
        {"rows": [{"timestamp": T, "value": 0.8}, {"timestamp": U, "value": "0.9", "sample_id": 2}]},
        {"Items": [{"Name": "C4", "Items": [{"Timestamp": T, "Value": 0.8}, {"Timestamp": U, "Value": 0.9}]}]},
    ],
    ids=range(11),
)
def test_usual_layouts_need_no_setting(data):
    lab = Lab(data, C4, timezone="Europe/Amsterdam")
    assert (lab.times, lab.values) == ([T, U], [0.8, 0.9])


def test_other_column_names_can_be_declared():
    columns = {"sample_id": "Ref", "sampled_at": "Drawn", "result_at": "Out", "value": "Figure"}
    lab = Lab(f"Ref,Out,Drawn,Result,Figure\n007,{U},{T},9,0.8\n", {"labels": {"columns": columns}})
    assert (lab.times, lab.values, lab.results[0].sample_id) == ([T], [0.8], "007")


@pytest.mark.parametrize(
    ("cell", "value", "qualifier"),
    [("<0.01", 0.01, "<"), ("≤ 0,01", 0.01, "<"), (">100", 100, ">"), ("1.12 H", 1.12, "H"), ("0.5L", 0.5, "L")],
)
def test_bounds_and_flags(cell, value, qualifier):
    (result,) = Lab(f"sampled_at;result\n{T};{cell}\n").results
    assert (result.value, result.qualifier) == (value, qualifier)


def test_a_cancelled_or_blanked_result_withdraws_and_an_unreadable_one_does_not():
    lab = Lab(f"sample_id,sampled_at,result,status\nA,{T},0.8,Cancelled\nB,{T},,\nC,{T},n/a,FINAL\nD,{T},1,Odd\n")
    assert [(result.sample_id, result.value) for result in lab.results] == [("A", None), ("B", None), ("D", 1)]
    assert lab.warnings == {"bad_label": 1}


def test_a_cancellation_may_stand_in_the_result_column():
    assert Lab(f"Sample,Taken,Reported,Result\nA,{T},{U},1\nA,{T},{U},CANCELLED\n").values == [1, None]


def test_classes_are_any_printable_text_but_not_a_historians_fault():
    cells = ["Fail", "Bad", "2.0", "Ölig 👨\u200d🔬", "I/O Timeout", "#N/A"]
    lab = Lab("sampled_at,result\n" + "".join(f"{T},{cell}\n" for cell in cells), CLASSES)
    assert (lab.values, lab.warnings) == (["Fail", "Bad", 2, cells[3]], {"bad_label": 2})


def test_a_sample_point_is_chosen_and_never_guessed():
    text = f"sample_point,sampled_at,result\nTop,{T},1\nBottom,{T},2\n"
    assert Lab(text, {"labels": {"sample_point": "bottom"}}).values == [2]
    with pytest.raises(InputError, match=r"labels\.sample_point"):
        Lab(text)


def test_of_mixed_units_only_one_is_taken():
    assert Lab(f"sampled_at,result,units\n{T},1,%\n{U},9000,ppm\n").verdicts == ["stands", "other_units"]


def test_values_for_a_batch_tell_a_withdrawal_from_an_unreadable_value():
    upload = Lab('{"batch_id": "b", "values": [1, null, NaN, true, [2]]}').upload
    assert (upload.batch_id, upload.values, upload.skipped) == ("b", [1, None, None, None, None], {2, 3, 4})


def test_labels_by_row_and_a_withdrawal_by_sample_id():
    results = Lab({"rows": [{"row": 0, "value": 1}, {"sample_id": "A", "value": None}]}).results
    assert [(result.row, result.sample_id, result.value) for result in results] == [(0, None, 1), (None, "A", None)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (LIMS, r"'C4', 'H2S', 'SPEC'.*labels\.analysis"),
        ("sample_id,result\nA,1\n", r"labels\.columns\.sampled_at"),
        ("sampled_at,result\n04/03/2025 06:00,1\n", r"input\.day_first"),
        ({"values": [1]}, "needs the `batch_id`"),
        ({"batch_id": "b", "values": 1}, "must be a list"),
        ({"batch_id": "b"}, "Send labels as"),
        ({"rows": [{"row": 1}]}, "has no `value`"),
        ({"rows": [{"value": 1}]}, "does not say what it belongs to"),
        ({"rows": [{"row": -1, "value": 1}]}, "whole number"),
        ({"rows": [{"row": True, "value": 1}]}, "whole number"),
        ({"rows": [{"row": 1, "value": 1, "sample_id": "a\0b"}]}, "control character"),
        ('{"rows": [{"row": 1, "value": "\\udc00"}]}', "malformed"),
    ],
    ids=range(12),
)
def test_a_refusal_names_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        Lab(data)
