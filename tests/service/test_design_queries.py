"""Ranking stored tags, and the report for a period."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.bench import TESTER, Bench, FeedBench
from tests.support.feeds import minute, plant
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import releasing
from trimtab_service.core.queries import design
from trimtab_service.core.queries.design import feed_ranking, model_ranking
from trimtab_service.core.queries.period import period
from trimtab_service.reports.period_page import period_page


def test_a_feeds_tags_are_ranked_alike_before_and_after_there_is_a_model(service):
    feed, (rows, labels) = FeedBench(service), plant(200)
    feed.post([row | {"spare": 0, "twice": 2 * row["a"]} for row in rows])
    feed.label(*({"timestamp": minute(row), "analysis": "C4", "value": labels[row]} for row in range(0, 200, 2)))
    before = feed_ranking(service, feed.name, {"task": "regression", "target": "C4"})
    model = feed.add({"task": "regression", "target": "C4", "features": ["c"], "algorithm": "steady"})
    model.work()
    assert model_ranking(service, model.name) == before
    assert (before.labels, [dead.tag for dead in before.dead], before.duplicates[0].tag) == (100, ["spare"], "twice")
    assert before.tags[0].adds > 0.2
    assert model.status()["config"]["features"] == ["c"]


def test_a_report_counts_exactly_its_period_and_keeps_text_as_text(service):
    model, (rows, labels) = Bench(service, {"task": "regression", "algorithm": "steady", "units": "<b>"}), plant(600)
    for row in rows[400:440]:
        row["a"] = -9999
    issued = model.teach(rows[:300], labels[:300])
    releasing.freeze(service, model.name, replace(TESTER, name="night shift", reason="<script>trial"))
    releasing.resume(service, model.name, TESTER)
    issued += model.teach(rows[300:], [None if 400 <= row < 440 else labels[row] for row in range(300, 600)])

    found = period(service, model.name, Span(minute(103), minute(521)))
    errors = [abs(issued[row]["value"] - labels[row]) for row in range(103, 522) if not 400 <= row < 440]
    assert (found.scores["scored"], found.scores["mae"]) == (len(errors), pytest.approx(np.mean(errors)))
    assert (found.rows["rows"], found.rows["doubtful"]) == (419, sum(one["status"] != "ok" for one in issued[103:522]))
    page = period_page(service, model.name, Span(minute(103), minute(521)))
    for text in ("night shift", "&lt;script&gt;trial", "&lt;b&gt;", "Hold the last result", "The bias went from"):
        assert text in page
    assert "<script" not in page
    (warned,) = [one for one in found.warnings if one.message.startswith("a ")]
    assert warned.closed > warned.opened
    assert warned.message[:20] in page
    assert "night shift" not in period_page(service, model.name, Span(minute(500), minute(599)))
    assert "No readings came" in period_page(service, model.name, Span(minute(5000), minute(6000)))


def test_a_report_also_suits_a_classifier_without_times_and_an_empty_model(service):
    model, (rows, labels) = Bench(service, {"task": "classification"}), plant(100, task="classification")
    assert "No lab result" in period_page(service, model.name, Span())
    model.teach([{tag: row[tag] for tag in "abc"} for row in rows], labels)
    assert "row 60 to row 99" in period_page(service, model.name, Span(60))


def test_a_wide_feed_with_a_slow_lab_is_ranked_over_enough_rows_or_says_why_not(service, monkeypatch):
    monkeypatch.setattr(design, "_USUAL_CELLS", 400)
    rows, labels = plant(600)
    feed = FeedBench(service)
    model = feed.add({"task": "regression"})
    feed.post(rows)
    results = [{"timestamp": rows[row]["timestamp"], "value": labels[row]} for row in range(0, 600, 10)]
    feed.label(*results[:5])
    assert model_ranking(service, model.name).reason.endswith("there are 5 in these 600 rows.")
    feed.label(*results[5:])
    by_feed = feed_ranking(service, feed.name, {"task": "regression"})
    for ranking in (model_ranking(service, model.name), by_feed):
        assert (ranking.labels, len(ranking.tags), ranking.reason) == (60, 3, None)
