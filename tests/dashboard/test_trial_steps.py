import multiprocessing
from contextlib import closing
from functools import partial

import numpy as np
import orjson
import pytest

from tests.support.feeds import minute, plant
from tests.support.servers import skip_if_quick
from trimtab.base.errors import InputError
from trimtab.design.flaws import lab_fault_codes
from trimtab.engine.assembly import resolve
from trimtab_service.ingest.swapped import seem_swapped
from trimtab_service.worker.jobs import Jobs
from trimtab_service.worker.trial_steps import Trial, run_step, step_as_lines
from trimtab_service.worker.uploads import Files


def tried(step, data, lab="", late=None, **settings):
    said, config = [], resolve({"task": "regression", **settings})
    run_step(step, Trial(Files(data.encode(), lab.encode()), config, bool(lab), late), said.append)
    return said


def test_steps_share_a_process_unless_one_was_left_halfway():
    skip_if_quick()
    others, config = set(multiprocessing.active_children()), resolve({"task": "regression"})

    def read(data):
        with jobs.running(partial(step_as_lines, "read", Trial(Files(data, b""), config))) as running:
            return [tag["name"] for tag in orjson.loads(b"".join(iter(running.receive, None)))["tags"]]

    with closing(Jobs()) as jobs:
        assert read(b"a,b\n1,2") == ["a", "b"]
        (first,) = set(multiprocessing.active_children()) - others
        with pytest.raises(InputError):
            read(b"{")
        assert read(b"c,d\n1,2") == ["c", "d"]
        assert set(multiprocessing.active_children()) - others == {first}
        with jobs.running(partial(step_as_lines, "read", Trial(Files(b"e,f\n1,2", b""), config))) as running:
            running.receive()
        assert not first.is_alive()
        assert read(b"g,h\n1,2") == ["g", "h"]
    assert set(multiprocessing.active_children()) == others


def test_reading_offers_every_column_as_a_target():
    lines = [f"{minute(2 * row)},{'Bad' if row == 3 else row / 2},{row % 2},{'xy'[row % 2]}-grade" for row in range(9)]
    lab = f"sample_id,analysis,sampled_at,result\nS1,C4,{minute(2)},1.5\nS1,C4,{minute(2)},1.6\nS2,C4,{minute(99)},1.7"
    (survey,) = tried("read", "\n".join(["timestamp,flow,target,grade", *lines]), lab)
    (flow, target), (analysis,) = survey["tags"], survey["analyses"]
    assert (flow.count, flow.missing, flow.min, flow.max, flow.task) == (8, 1, 0, 4, "regression")
    assert (target.name, target.task, survey["text_columns"]) == ("target", "classification", ["grade"])
    assert survey["times"].spacing == 120_000
    assert (analysis.name, analysis.results, analysis.within_readings, analysis.repeats) == ("C4", 2, 1, 1)


@pytest.mark.parametrize("lab", ["{", "\n", "sample_id,analysis,sampled_at,result\n"])
def test_a_lab_file_of_no_use_is_named_as_the_cause(lab):
    with pytest.raises(InputError, match=r"^In the lab file"):
        tried("read", "a,b\n1,2\n3,4", lab)


@pytest.mark.parametrize(
    ("name", "words", "offered"),
    [
        ("Result", ["Pass", "Fail"], True),
        ("Result", ["Pass", "", "", "Fail"], True),
        ("Result", ["good", "bad"], True),
        ("Quality", ["OK", "NOK"], True),
        ("TI9", ["I/O Timeout", "Bad Input"], False),
    ],
)
def test_classes_that_sound_like_faults_are_still_offered(name, words, offered):
    lines = [f"{minute(row)},{row},{row * row % 7},{words[row % len(words)]}" for row in range(20)]
    (survey,) = tried("read", "\n".join([f"timestamp,a,b,{name}", *lines]))
    assert survey["text_columns"] == [name] * offered


def test_progress_is_throttled_and_warnings_reach_the_result():
    data = "\n".join(["a,target", "Bad,1", *(f"{row % 7},{row % 7 + 0.5}" for row in range(300))])
    *progress, result = tried("backtest", data, batch_size=2)
    assert 90 < len(progress) <= 101
    assert progress[-1]["done"] == progress[-1]["total"] == 301
    assert {"bad_value", "no_result_times"} <= {warning["code"] for warning in result["scores"]["warnings"]}


def test_late_results_make_the_last_result_a_worse_guess():
    data = "\n".join(["timestamp,a", *(f"{minute(2 * row)},{row % 7}" for row in range(200))])
    lab = "\n".join(["sampled_at,result", *(f"{minute(2 * row)},{row}" for row in range(0, 200, 5))])
    at_once, late = (tried("backtest", data, lab, late)[-1]["scores"] for late in ("0", "30m"))
    assert (at_once["baselines"]["last_label"], late["baselines"]["last_label"]) == (5, 20)
    assert late["warnings"] == at_once["warnings"] == []


ROWS, LABELS = plant(300)
EXPORT = "\n".join(["Time,a,b,c", *(f"{row['timestamp']},{row['a']},{row['b']},{row['c']}" for row in ROWS)])
LAB_LAYOUTS = {
    "sample_id,analysis,sampled_at,result": "S{row},C4,{time},{value}",
    "Time,C4": "{time},{value}",
    "Sample time,Analysis,Result,Units": "{time},C4,{value},wt%",
}


def lab_file(values=LABELS, header="sample_id,analysis,sampled_at,result"):
    line = LAB_LAYOUTS[header].format
    return "\n".join([header, *(line(row=row, time=minute(row), value=values[row]) for row in range(0, 300, 10))])


@pytest.mark.parametrize(("code", "times"), [(-9999, 1), (999.9, 1), (-200, 2), (0, 3)])
def test_a_fault_code_in_the_lab_file_is_suggested_and_can_be_declared(code, times):
    lab = lab_file([code if row in (50, 120, 200)[:times] else value for row, value in enumerate(LABELS)])
    (analysis,) = tried("read", EXPORT, lab)[0]["analyses"]
    assert [(found.tag, found.value, found.rows) for found in analysis.fault_codes] == [("C4", code, times)]
    (analysis,) = tried("read", EXPORT, lab, input={"missing": [code]})[0]["analyses"]
    assert (analysis.fault_codes, analysis.results) == ([], 30 - times)


def test_the_high_results_of_a_skewed_analysis_are_no_fault_codes():
    for seed in range(200):
        assert lab_fault_codes("C4", np.random.default_rng(seed).lognormal(size=40).round(2)) == []


@pytest.mark.parametrize("header", LAB_LAYOUTS)
def test_swapped_files_are_named_and_files_in_their_places_are_not(header):
    lab, config = lab_file(header=header), resolve({"task": "regression"})
    assert not seem_swapped(EXPORT.encode(), lab.encode(), config)
    assert tried("read", lab, EXPORT)[0]["warnings"][0]["message"].startswith("The two files seem to be swapped")


@pytest.mark.parametrize(("then", "cause"), [("2024-03-04", "year"), ("2025-04-03", "period")])
def test_a_lab_file_from_another_time_is_named_as_the_cause(then, cause):
    lab = lab_file().replace("2025-03-04", then)
    said = tried("read", EXPORT, lab)[0]["warnings"][0]["message"]
    assert said.startswith(f"The lab results are from another {cause} than the readings.")
    assert f"taken from {then} 00:00 UTC to {then} 04:50 UTC, and the readings run from 2025-03-04 00:00" in said
    for step in ("rank",):
        with pytest.raises(InputError) as refusal:
            tried(step, EXPORT, lab, target="C4")
        assert str(refusal.value) == said


def test_no_tag_to_predict_from_is_named_as_the_cause():
    with pytest.raises(InputError, match="features: no tag is chosen to predict from"):
        tried("backtest", EXPORT, lab_file(), features=[])
