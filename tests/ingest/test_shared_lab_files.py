import pytest

from tests.support.exports import SAMPLES, as_bytes
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Warnings
from trimtab_service.ingest.labels import holds_labels, read_every_label, read_labels, results_for

T, U = "2025-03-14T06:00:00Z", "2025-03-14T07:00:00Z"
FEED = ModelConfig(task="regression")
LIMS = (SAMPLES / "lims_results.csv").read_bytes()
C4, GRADE = {"target": "C4"}, {"target": "Grade", "task": "classification"}
POINTS = [{"timestamp": T, "value": n, "analysis": "C4", "sample_point": p} for n, p in enumerate(["Top", "Base"])]


@pytest.mark.parametrize(
    ("data", "model", "values"),
    [
        (LIMS, C4, [0.82, 1.12, 8.7, 0.87, 0.35, 0.82, None]),
        (LIMS, {"target": "spec", "task": "classification"}, ["PASS", "FAIL"]),
        (LIMS, {"target": "RVP"}, []),
        (f"sampled_at,analysis,result\n{T},H2S,1\n", C4, []),
        (f"sampled_at,H2S\n{T},1\n", C4, []),
        (f"sampled_at,result\n{T},1\n{U},lost\n", C4, [1]),
        (f"sampled_at,C4,Grade\n{T},1,316L\n{U},2,2\n", GRADE, ["316L", 2]),
        (f"tag,time,value\nC4,{T},1\nGrade,{T},A\n", GRADE, ["A"]),
        (f"tag,time,value\nH2S,{T},1\n", C4, []),
        ({"rows": [{"timestamp": T, "C4": 1, "H2S": 2}]}, C4, [1]),
        ({"rows": [{"timestamp": T, "H2S": 2}]}, C4, []),
        ({"rows": POINTS}, C4 | {"labels": {"sample_point": "base"}}, [1]),
        ({"rows": POINTS}, {"target": "H2S"}, []),
    ],
    ids=range(13),
)
def test_a_model_takes_the_same_results_from_the_file_and_from_the_store(data, model, values):
    config = ModelConfig.model_validate({"task": "regression", **model})
    direct = read_labels(as_bytes(data), config, Warnings(), strict=True).results
    later = results_for(read_every_label(as_bytes(data), FEED, Warnings()), config, Warnings())
    assert [result.value for result in direct] == [result.value for result in later] == values


def test_every_result_keeps_its_analysis_and_sample_point():
    results = read_every_label(as_bytes({"rows": POINTS}), FEED, Warnings())
    assert [(result.analysis, result.sample_point) for result in results] == [("C4", "Top"), ("C4", "Base")]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"batch_id": "b", "values": [1]}, True),
        ({"rows": [{"timestamp": T, "value": 1}]}, True),
        ({"rows": [{"sampled_at": T, "result": 1, "analyst": "night shift"}]}, True),
        ({"rows": POINTS}, True),
        ({"rows": [{"timestamp": T, "TI1": 1, "value": 2}]}, False),
        ({"rows": [{"timestamp": T, "tag": "TI1", "value": 2}]}, False),
        ({"values": [{"id": "TI1", "v": 1, "t": 1741932000000}]}, False),
        ({"rows": []}, False),
    ],
)
def test_lab_results_are_told_from_readings(document, expected):
    assert holds_labels(document) is expected
