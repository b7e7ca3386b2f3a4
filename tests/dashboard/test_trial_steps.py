import multiprocessing
from contextlib import closing

import orjson
import pytest

from tests.support.feeds import minute
from tests.support.servers import skip_if_quick
from trimtab.base.errors import InputError
from trimtab.engine.assembly import resolve
from trimtab_service.worker.trial_steps import Trial, run_step
from trimtab_service.worker.trials import Trials
from trimtab_service.worker.uploads import Files


def tried(step, data, lab="", late=None, **settings):
    said, config = [], resolve({"task": "regression", **settings})
    run_step(step, Trial(Files(data.encode(), lab.encode()), config, bool(lab), late), said.append)
    return said


def test_steps_share_a_process_unless_one_was_left_halfway():
    skip_if_quick()
    others, config = set(multiprocessing.active_children()), resolve({"task": "regression"})

    def read(data):
        with trials.running("read", Trial(Files(data, b""), config)) as running:
            return [tag["name"] for tag in orjson.loads(b"".join(iter(running.next_line, None)))["tags"]]

    with closing(Trials()) as trials:
        assert read(b"a,b\n1,2") == ["a", "b"]
        (first,) = set(multiprocessing.active_children()) - others
        with pytest.raises(InputError):
            read(b"{")
        assert read(b"c,d\n1,2") == ["c", "d"]
        assert set(multiprocessing.active_children()) - others == {first}
        with trials.running("read", Trial(Files(b"e,f\n1,2", b""), config)) as running:
            running.next_line()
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


def test_a_history_keeps_the_names_of_grades():
    data = "\n".join(["a,grade,target", *(f"{row},{('Light', 'Heavy')[row % 2]},{row}" for row in range(4))])
    post, _ = tried("feed", data, input={"categories": ["grade"]})
    assert [row[1] for row in orjson.loads(orjson.dumps(post["body"]))["data"]] == ["Light", "Heavy"] * 2


def test_late_results_make_the_last_result_a_worse_guess():
    data = "\n".join(["timestamp,a", *(f"{minute(2 * row)},{row % 7}" for row in range(200))])
    lab = "\n".join(["sampled_at,result", *(f"{minute(2 * row)},{row}" for row in range(0, 200, 5))])
    at_once, late = (tried("backtest", data, lab, late)[-1]["scores"] for late in ("0", "30m"))
    assert (at_once["baselines"]["last_label"], late["baselines"]["last_label"]) == (5, 20)
    assert late["warnings"] == at_once["warnings"] == []
