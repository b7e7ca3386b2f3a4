"""A lab resends, renumbers, retests and mixes its results. Only what it finally says of the model's analysis counts."""

import random

import orjson
import pytest

from tests.support.bench import Bench, FeedBench
from tests.support.feeds import minute, plant
from trimtab import backtest
from trimtab.base.config import ModelConfig
from trimtab.base.errors import InputError, Warnings
from trimtab_service.api import posting
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.locking import Sender
from trimtab_service.core.labels.review import review_label, review_labels
from trimtab_service.core.log.journal import Expectation
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries.labels import label_detail
from trimtab_service.core.queries.period import period
from trimtab_service.ingest.batches import read_batch
from trimtab_service.ingest.labels import read_labels

CONFIG = {"task": "regression", "target": "Q", "input": {"timezone": "UTC"}}
HOUR, DAY = 60, 1440
HEADER = "Sample ID,Sampled,Analysis,Result"


def hourly(count):
    return [{**row, "timestamp": minute(HOUR * hour)} for hour, row in enumerate(plant(count)[0])]


def file_of(header, lines):
    return "\n".join([header, *(",".join(map(str, line)) for line in lines), ""]).encode()


class Lab(Bench):
    """A model with five days of hourly rows."""

    def __init__(self, service, **settings):
        super().__init__(service, CONFIG | settings)
        self.post(hourly(120))

    def send(self, *lines, header=HEADER, who="lims"):
        reply = posting.post_labels(self.service, self.name, file_of(header, lines), Sender(who=who))
        self.work()
        return {warning["code"] for warning in reply["warnings"]}

    def taken(self):
        return [label["value"] for label in self.labels() if label["outcome"] in ("learned", "queued")]

    def waiting(self):
        waiting = [(label["value"], label["outcome"]) for label in self.labels(held=True)]
        told = [item["message"] for item in self.status()["attention"] if item["code"] == "labels_set_aside"]
        assert told == [f"Lab results that are set aside, and not learned: {len(waiting)}."] * bool(waiting)
        return waiting

    def detail(self, place=0):
        return label_detail(self.service, self.name, self.labels()[place]["id"])

    def decide(self, release, labels):
        return self.do(review_labels, {label["id"]: Expectation() for label in labels}, release)


def test_sample_numbers_that_start_afresh_each_day_name_different_samples(service):
    model, header, values = Lab(service), "Sample No,Sampled,Result", []
    for day in range(5):
        lines = [(number, minute(day * DAY + 6 * HOUR * number), 50 + day + number / 10) for number in (1, 2, 3)]
        assert model.send(*lines, header=header) == set()
        values += [line[2] for line in lines]
    assert model.taken() == values
    model.send((2, minute(4 * DAY + 13 * HOUR), 54.2), header=header)
    assert model.taken() == values
    assert [each["timestamp"] for each in model.detail(13)["history"]] == [minute(4 * DAY + HOUR * h) for h in (12, 13)]


@pytest.mark.parametrize(
    ("correct", "right"),
    [
        (lambda model: model.send(("A1", minute(HOUR), "Q", 55.85)), [55.85]),
        (lambda model: model.label({"sample_id": "A1", "timestamp": minute(HOUR), "value": 55.85}), [55.85]),
        (lambda model: model.label({"timestamp": minute(HOUR), "value": 55.85}), [55.85]),
        (lambda model: model.label({"sample_id": "A1", "value": None}), []),
    ],
    ids=["retested", "by hand", "by hand without its id", "withdrawn by hand"],
)
def test_an_old_file_that_comes_again_undoes_no_correction(service, correct, right):
    model, first = Lab(service), ("A1", minute(HOUR), "Q", 56.45)
    model.send(first)
    correct(model)
    for _ in range(2):
        assert "label_repeat" in model.send(first, ("A2", minute(9 * HOUR), "Q", 57.0))
    assert (model.taken(), model.waiting(), len(model.labels())) == ([*right, 57.0], [(56.45, "repeat")], 2)
    model.decide(True, model.labels(held=True))
    assert (model.taken(), model.waiting()) == ([56.45, 57.0], [])
    assert [each["who"] for each in model.detail()["history"]][::2] == ["lims", "tester"]


def test_a_blank_from_before_the_result_withdraws_nothing(service):
    model, blank = Lab(service), ("A1", minute(HOUR), "Q", "")
    model.send(blank, ("A0", minute(0), "Q", 50.0))
    assert [label["sample_id"] for label in model.labels()] == ["A0"]
    model.send(("A1", minute(HOUR), "Q", 56.45))
    model.send(blank)
    assert (model.taken(), model.waiting()) == ([50.0, 56.45], [(None, "repeat")])
    assert [each["value"] for each in model.detail(1)["history"]] == [56.45]
    model.decide(False, model.labels(held=True))
    model.send(blank)
    assert (model.taken(), model.waiting(), model.status()["counts"]["labels"]) == ([50.0, 56.45], [], 2)


def test_in_trimtabs_own_json_the_later_arrival_stands(service):
    model = Lab(service)
    for value in (56.45, 55.85, 56.45):
        model.label({"sample_id": "A1", "timestamp": minute(HOUR), "value": value})
    assert (model.taken(), model.waiting()) == ([56.45], [])


def test_a_dry_run_answers_and_stores_nothing(service):
    model, body = Lab(service), orjson.dumps({"rows": [{"sample_id": "A1", "timestamp": minute(HOUR), "value": 1}]})
    model.send(("A1", minute(HOUR), "Q", 56.45))
    before = model.detail(), model.history("audit")
    assert posting.post_labels(service, model.name, body, dry_run=True)["accepted"] == 1
    assert (model.detail(), model.history("audit")) == before


def test_a_file_of_another_analysis_is_not_taken(service):
    model = Lab(service)
    model.send(("A1", minute(HOUR), "Q", 50.5))
    assert model.send(("A1", minute(HOUR), "Sulfur", 9), ("A2", minute(2 * HOUR), "Sulfur", 8)) == {"no_analysis"}
    assert (model.taken(), model.waiting()) == ([50.5], [])


def test_an_analysis_that_only_came_first_gives_way_to_the_one_named_like_the_target(service):
    model = Lab(service)
    model.send(("A1", minute(HOUR), "Sulfur", 9))
    model.send(("A1", minute(HOUR), "Q", 50.5))
    assert (model.taken(), model.waiting()) == ([50.5], [(9, "other_analysis")])
    assert model.status()["counts"]["labels"] == 1


def test_an_analysis_with_a_name_of_its_own_is_remembered(service):
    model = Lab(service)
    model.send(("A1", minute(HOUR), "Quality", 50.5))
    model.send(("A2", minute(2 * HOUR), "Sulfur", 9), ("A2", minute(2 * HOUR), "Quality", 51.5))
    model.send(("A1", minute(HOUR), "Sulfur", 8))
    assert (model.taken(), model.waiting()) == ([50.5, 51.5], [(8, "other_analysis")])


@pytest.mark.parametrize(
    ("column", "first", "later", "outcome", "cure"),
    [
        ("Units", "wt%", "ppm", "other_units", {"units": "ppm"}),
        ("Sample Point", "Top", "Bottom", "other_sample_point", {"labels": {"sample_point": "Bottom"}}),
    ],
)
def test_another_unit_or_sample_point_is_set_aside_until_a_person_decides(service, column, first, later, outcome, cure):
    model, header = Lab(service), f"{HEADER},{column}"
    model.send(("A1", minute(HOUR), "Q", 50.5, first), header=header)
    lines = [(f"A{hour}", minute(hour * HOUR), "Q", 50 + hour, later) for hour in (2, 3, 4)]
    assert model.send(*lines, header=header) == {f"label_{outcome}"}
    assert (model.taken(), model.waiting()) == ([50.5], [(52, outcome), (53, outcome), (54, outcome)])
    two, three, _ = model.labels(held=True)
    model.decide(True, [two])
    model.decide(False, [three])
    model.send(*lines, header=header)
    assert (model.taken(), model.waiting(), model.detail(1)["id"]) == ([50.5, 52], [(54, outcome)], two["id"])
    model.configure(CONFIG | cure)
    assert (model.taken(), model.waiting(), model.detail(-1)["history"][0]["who"]) == ([50.5, 52, 54], [], "lims")


def test_a_released_result_in_other_units_must_still_be_plausible(service):
    model, header, values = Lab(service), f"{HEADER},Units", plant(120)[1]
    lines = [(f"A{hour}", minute(hour * HOUR), "Q", values[hour], "wt%") for hour in range(0, 100, 2)]
    model.send(*lines, header=header)
    model.send(("B1", minute(110 * HOUR), "Q", 200_000, "ppm"), header=header)
    model.decide(True, model.labels(held=True))
    assert [(label["value"], label["outcome"]) for label in model.labels(held=True)] == [(200_000, "held")]


def test_a_sample_that_was_taken_after_its_numbers_last_result_is_another_whatever_its_value(service):
    model = Lab(service)
    for taken in (HOUR, DAY + HOUR):
        model.send((1, minute(taken), "Q", 50.57, minute(taken + HOUR)), header=f"{HEADER},Reported")
    assert model.taken() == [50.57, 50.57]


def test_a_figure_that_comes_again_under_a_daily_number_moves_no_sample(service):
    model = Lab(service)
    model.send((1, minute(HOUR), "Q", 5.2))
    assert model.send((1, minute(DAY + HOUR), "Q", 5.2)) == {"label_id_in_doubt"}
    assert (model.labels()[0]["row"], model.waiting()) == (1, [(5.2, "id_in_doubt")])


def test_a_unit_in_another_spelling_is_the_same_unit(service):
    model = Lab(service)
    for hour, units in enumerate(["wt%", "% wt", "WT %"]):
        assert model.send((hour + 1000, minute(hour * HOUR), "Q", 50, units), header=f"{HEADER},Units") == set()


def test_a_sample_without_a_time_of_day_waits_for_the_setting(service):
    model, lines = Lab(service), [("A1", "2025-03-05", "Q", 50.5), ("A2", "2025-03-06", "Q", 51.5)]
    assert model.send(*lines) == {"label_no_clock"}
    assert model.waiting() == [(50.5, "no_clock"), (51.5, "no_clock")]
    model.configure(CONFIG | {"labels": {"sample_time": "06:00"}})
    assert model.send(*lines) == {"repeated_label"}
    assert ([label["row"] for label in model.labels()], model.taken(), model.waiting()) == ([30, 54], [50.5, 51.5], [])
    model.configure(CONFIG | {"labels": {"window": "1d"}})
    assert [(label["row"], label["rows"]) for label in model.labels()] == [(47, 24), (71, 24)]


def test_a_date_is_enough_where_there_is_a_row_a_day(service):
    model = Bench(service, CONFIG)
    model.post([{**row, "timestamp": minute(DAY * day)} for day, row in enumerate(plant(5)[0])])
    posting.post_labels(service, model.name, file_of(HEADER, [("A1", "2025-03-06", "Q", 50.5)]))
    assert [label["row"] for label in model.labels()] == [2]


def backtest_of(config, rows, lab_file):
    config = ModelConfig.model_validate(config)
    readings = read_batch(orjson.dumps({"rows": rows}), config, Warnings()).readings
    return backtest(config, readings, lab=read_labels(lab_file, config, Warnings()).results)


def test_a_backtest_asks_when_samples_are_taken():
    with pytest.raises(InputError, match=r"labels\.sample_time.*labels\.window"):
        backtest_of(CONFIG, hourly(120), file_of(HEADER, [("A1", "2025-03-05", "Q", 50.5)]))


def test_only_final_results_are_learned(service):
    model, header = Lab(service), f"{HEADER},Status"
    words = ["Approved", "Suspect", "Unauthorised", "Preliminary", "retracted", "Vrij"]
    lines = [(f"A{hour}", minute(hour * HOUR), "Q", 50 + hour, word) for hour, word in enumerate(words)]
    model.send(*lines, header=header)
    assert (model.taken(), model.waiting()) == ([50], [(value, "not_final") for value in (51, 52, 53, 55)])
    model.decide(False, model.labels(held=True)[2:3])
    model.send(("A3", minute(3 * HOUR), "Q", 53, "Approved"), header=header)
    model.configure(CONFIG | {"labels": {"accept": ["Approved", "Vrij"]}})
    model.decide(True, model.labels(held=True)[:1])
    model.send(*lines, header=header)
    assert (model.taken(), model.waiting()) == ([50, 51, 53, 55], [(52, "not_final")])


def test_a_retest_that_is_not_final_leaves_the_final_result_standing(service):
    model, header = Lab(service), f"{HEADER},Status"
    model.send(("A1", minute(HOUR), "Q", 50.5, "Final"), header=header)
    model.send(("A1", minute(HOUR), "Q", 51.5, "Preliminary"), header=header)
    assert (model.taken(), model.waiting()) == ([50.5], [(51.5, "not_final")])
    model.send(("A1", minute(HOUR), "Q", 51.6, "Final"), header=header)
    assert (model.taken(), model.waiting()) == ([51.6], [])
    assert [line["outcome"] for line in model.detail()["set_aside"]] == ["superseded"]


@pytest.mark.parametrize(
    ("column", "sample", "controls"),
    [
        ("Sample Type", "Routine", ["Blank", "Check Standard", "QC"]),
        ("Description", "Tank 4", ["Method blank", "Calibration check", "CRM 12"]),
    ],
)
def test_blanks_and_standards_are_left_out(service, column, sample, controls):
    model = Lab(service)
    lines = [
        (minute(hour * HOUR), kind, value) for hour in range(3) for kind, value in ((sample, 50), (controls[hour], 0))
    ]
    assert model.send(*lines, header=f"Sampled,Sample {column.removeprefix('Sample ')},Result") == {"lab_control"}
    assert model.taken() == [50, 50, 50]


def test_each_revision_is_kept_with_its_author(service):
    model = Lab(service)
    model.send(("A1", minute(HOUR), "Q", 56.45))
    model.send(("A1", minute(HOUR), "Q", 55.85), who="night shift")
    history = model.detail()["history"]
    assert [(each["value"], each["who"]) for each in history] == [(56.45, "lims"), (55.85, "night shift")]
    assert history[0]["at"] <= history[1]["at"]
    message = "The result for sample A1 of 2025-03-04T01:00:00Z was changed from 56.45 to 55.85."
    assert [(entry["who"], entry["message"]) for entry in model.history("audit")[1:]] == [("night shift", message)]
    first_day = period(service, model.name, Span(minute(0), minute(DAY)))
    assert message in [entry.data["message"] for entry in first_day.changes]


def test_a_result_taken_while_its_rows_were_unfit_can_be_discarded(service):
    model = Bench(service, CONFIG | {"input": {"ranges": {"a": [0, 100]}}})
    model.post([{**row, "a": 500} for row in plant(5)[0]])
    model.label({"row": 2, "value": 5050})
    (label,) = model.labels()
    assert (label["outcome"], label["decisions"]) == ("out_of_range", ["discard"])
    with pytest.raises(ConflictError, match="nothing to decide"):
        model.do(review_label, label["id"], True)
    model.do(review_label, label["id"], False)
    assert model.labels()[0]["outcome"] == "discarded"


def test_a_decision_on_several_labels_is_made_for_all_or_none(service):
    model = Lab(service)
    model.send(*((f"A{hour}", minute(hour * HOUR), "Q", 50 + hour) for hour in range(3)))
    seen = {label["id"]: Expectation(value=label["value"]) for label in model.labels()}
    model.send(("A2", minute(2 * HOUR), "Q", 49))
    with pytest.raises(ConflictError, match="is now 49"):
        model.do(review_labels, seen, False)
    assert model.taken() == [50, 51, 49]


def real_lab(seed):
    """A lab's files in the order they come, and each sample's final result by its time."""
    chance = random.Random(seed)
    renumbers, has_result_times = chance.random() < 0.5, chance.random() < 0.5
    files, final, state = [], {}, {}
    for day in range(5):
        news = []
        for number in (1, 2, 3):
            sample = (number if renumbers else f"S-{day}{number}", minute(day * DAY + 6 * HOUR * number))
            state[sample] = chance.choice(["pending", "preliminary", "final", "final"])
        for sample, stage in list(state.items()):
            if stage == "done" and chance.random() > 0.1:
                continue
            value, status = round(chance.uniform(50, 51), 4), "Preliminary" if stage == "preliminary" else "Approved"
            if stage == "pending":
                value, status = "", "Pending"
            elif stage == "done" and chance.random() < 0.3:
                status = "Cancelled"
            if status in ("Approved", "Cancelled"):
                final[sample[1]] = value if status == "Approved" else None
            state[sample] = "done" if status in ("Approved", "Cancelled") else "final"
            reported = minute((day + 1) * DAY - 1) if has_result_times and value else ""
            news.append((*sample, "Q", value, status, reported))
            news += [(*sample, "Sulfur", round(chance.uniform(5, 9), 2), "Approved", reported)] * chance.randint(0, 1)
        chance.shuffle(news)
        files.append(news)
        if chance.random() < 0.3:
            files.append([line for line in news if line[2] == "Sulfur"])
        files += chance.choices(files, k=chance.randint(0, 2))
    if has_result_times:
        first = files.pop(0)
        chance.shuffle(files)
        files.insert(0, first)
    return [lines for lines in files if lines], {time: value for time, value in final.items() if value is not None}


@pytest.mark.parametrize("seed", range(8))
def test_the_labels_learned_are_exactly_the_labs_final_results(service, seed):
    (files, final), header = real_lab(seed), f"{HEADER},Status,Reported"
    alone, feed = Lab(service), FeedBench(service, {"input": {"timezone": "UTC"}})
    early = feed.add({"task": "regression", "target": "Q"})
    feed.post(hourly(120))
    for lines in files:
        posting.post_labels(service, alone.name, file_of(header, lines))
        posting.post_lab_file(service, feed.name, file_of(header, lines))
    late = feed.add({"task": "regression", "target": "Q"})
    for model in (alone, early, late):
        model.work()
        matched = [label for label in model.labels() if label["outcome"] in ("learned", "queued", "held")]
        assert sorted((label["timestamp"], label["value"]) for label in matched) == sorted(final.items())
    result = backtest_of(CONFIG, hourly(120), file_of(header, [line for lines in files for line in lines]))
    truth = {minute(row * HOUR): value for row, value in enumerate(result.truth.tolist()) if value == value}
    assert truth == final
