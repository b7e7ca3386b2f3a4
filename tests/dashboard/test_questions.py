"""The plant's questions: in the API, on the command line and in the browser."""

import csv
import io

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from tests.service.test_questions import DELAY, LATE, NOISE, ROWS, A, B
from tests.support.api import Remote, ok
from tests.support.browsing import HOSTILE
from tests.support.feeds import labelled, minute, plant
from trimtab_service.cli.main import app

SENSOR = {"task": "regression", "units": "mol%", "labels": {"precision": 0.1}, "spec": {"high": 24}}


@pytest.fixture(scope="module")
def biased(server):
    """It is frozen at row 400, from where the lab finds more. It has a result for every fifth row."""
    model, (rows, labels) = Remote(server, SENSOR), plant(600)
    for start in range(0, 600, 25):
        if start == 400:
            ok(model.post("/freeze", {"reason": "A test"}))
        model.predict(rows[start : start + 25])
        results = [
            {"timestamp": minute(row), "value": labels[row] + (row >= 400) - row / 200, "sample_id": f"={row}"}
            for row in range(start, start + 25, 5)
        ]
        ok(model.post("/labels", {"rows": results}))
        model.settle()
    return model


def run(server, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--url", server.url], env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return result.stdout


def test_each_period_has_its_verdict_on_the_predictions_as_they_were_issued(server, biased, tmp_path):
    periods = {"pass": (100, 399), "fail": (400, 599), "too_few": (400, 465)}
    for verdict, (start, end) in periods.items():
        found = ok(biased.get("/validation", start=minute(start), end=minute(end)))
        assert (found["verdict"], found["count"]) == (verdict, (end - start) // 5 + 1)
    whole = ok(biased.get("/validation"))
    issued = {item["timestamp"]: item["value"] for item in ok(biased.get("/predictions"))["predictions"]}
    assert [pair["predicted"] for pair in whole["pairs"]] == [issued[pair["timestamp"]] for pair in whole["pairs"]]
    assert whole["count"] == biased.settle()["metrics"]["scored"]

    said = run(server, "validate", biased.name, "--start", minute(400), "--pairs", str(tmp_path / "pairs.csv"))
    assert said.startswith(
        f"{biased.name} fails, on 40 pairs of lab result and prediction.\n- The predictions are biased"
    )
    lines = list(csv.DictReader(io.StringIO((tmp_path / "pairs.csv").read_text())))
    assert (len(lines), lines[0]["sample_id"]) == (40, "'=400")
    assert float(lines[0]["difference"]) == pytest.approx(float(lines[0]["lab"]) - issued[minute(400)])
    assert "Validation: failed" in biased.get("/report", start=minute(400)).text


def test_the_validation_tab_draws_the_pairs(server, biased, visit):
    page = visit.open(server, f"models/{biased.name}/validation")
    expect(page.get_by_text("Failed.")).to_be_visible()
    count = ok(biased.get("/validation"))["count"]
    expect(page.locator(".parity .point")).to_have_count(2 * count)
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save the pairs as CSV").click()
    assert len(saved.value.path().read_text().splitlines()) == count + 1
    visit.button("1 h").click()
    expect(page.get_by_text("Too few lab results.")).to_be_visible()
    visit.fits_a_phone()


def test_the_board_shows_each_value_and_never_calls_a_doubtful_one_normal(server, biased, visit):
    ok(server.http.put("/v1/feeds/board", json={}))
    sensor = Remote(server, SENSOR | {"feed": "board", "input": {"ranges": {"a": [0, 100]}}, "units": HOSTILE[:30]})
    classifier, (rows, labels) = Remote(server, {"task": "classification"}), plant(201, task="classification")
    classifier.teach(rows, labels, size=100)
    steady = [label - row / 200 for row, label in enumerate(plant(201)[1])]
    for part in (slice(100), slice(100, 200)):
        ok(server.http.post("/v1/feeds/board/batches", json={"rows": labelled(rows[part], steady[part])}))
        sensor.settle()
    page = visit.open(server)
    tile = page.get_by_role("region", name="board").get_by_role("listitem").first
    latest = ok(sensor.get("/predictions/latest"))
    expect(tile).to_contain_text(f"{latest['value']:.2f} {HOSTILE[:30]}")
    expect(tile).to_contain_text(f"{latest['lower']:.2f} to {latest['upper']:.2f}")
    for text in ("Normal", "Limit: at most 24", "Off-spec risk"):
        expect(tile).to_contain_text(text)
    expect(tile.get_by_role("img", name="Trend of the last 3 h")).to_be_visible()

    ok(server.http.post("/v1/feeds/board/batches", json={"rows": [{**rows[200], "a": 500}]}))
    expect(tile).to_contain_text("a is outside its valid range")
    expect(tile.locator(".badge").first).to_have_text("Doubtful")
    ok(biased.post("/warnings/shelve", {"key": "lab_disagrees:target", "duration": "8h", "reason": "Lab audit"}))
    expect(page.get_by_role("listitem").filter(has_text=biased.name).first).to_contain_text("Shelved until")
    assert visit.shows_no_markup()
    visit.fits_a_phone()
    assert "out_of_range" in next(line for line in run(server, "board").splitlines() if sensor.name in line.split())


@pytest.fixture(scope="module")
def delayed(server):
    model = Remote(server, SENSOR | {"spec": {"high": float(LATE[ROWS + 8 : ROWS + DELAY].max() - 0.4)}})
    rows = [{"timestamp": minute(row), "A": A.item(row), HOSTILE: B.item(row)} for row in range(ROWS)]
    labels = [y if row % 10 == 5 else None for row, y in enumerate((LATE + NOISE)[:ROWS].tolist())]
    model.teach(rows, labels, size=200)
    return model


def test_the_trend_shows_what_comes_next_and_a_drag_says_why_it_moved(server, delayed, visit):
    page = visit.open(server, f"models/{delayed.name}")
    visit.button("8 h").click()
    expect(visit.chart("prediction")).to_contain_text("Likely to pass the high limit of")
    first = ok(delayed.get("/forecast"))["steps"][0]["value"]
    assert any(trace["y"][:1] == [first] for trace in visit.drawn("prediction")["data"])
    box = visit.chart("prediction").locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 100, steps=5)
    page.mouse.up()
    why = page.locator(".movement")
    expect(why).to_contain_text("the largest part is from")
    expect(why.locator(".js-plotly-plot")).to_have_count(2)
    assert visit.shows_no_markup()
    visit.fits_a_phone()
    visit.tab("Labels")
    page.go_back()
    expect(visit.button("Back to live")).to_be_visible()
    assert "It is likely to be beyond the high limit" in run(server, "forecast", delayed.name)
    assert "(learning)" in run(server, "why", delayed.name, "--start", minute(1800))


def test_what_if_on_the_page_and_on_the_command_line(server, delayed, visit):
    page = visit.open(server, f"models/{delayed.name}/what-if")
    page.get_by_label("Move A by").fill("0.5")
    visit.button("Show the effect").click()
    expected = ok(delayed.post("/what-if", {"changes": {"A": 0.5}}))
    expect(visit.tile("Effect")).to_contain_text(f"{expected['change']:+#.3g} mol%")
    page.get_by_label("Wanted").fill("1000")
    visit.button("Find the move").click()
    expect(page.get_by_text("Do not act on this.")).to_be_visible()
    assert visit.shows_no_markup()
    visit.fits_a_phone()
    assert "A +0.5" in run(server, "what-if", delayed.name, "--reach", str(expected["value"]), "--by", "a")


def test_the_trend_shows_a_dead_tag_as_measured_and_as_used(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(340)
    model.teach(rows[:300], labels[:300], size=100)
    model.predict([row | {"b": 0} for row in rows[300:]])
    visit.open(server, f"models/{model.name}")
    expect(visit.chart("prediction").locator(".tag-trends")).to_contain_text("Used in its place")
    expect(visit.chart("drift")).to_contain_text("b is stuck")
    expect(visit.tile("Prediction")).to_contain_text("Without b")
    expect(visit.tile("Mean error")).to_contain_text("Expected now")
