from dataclasses import replace

import numpy as np
from playwright.sync_api import expect
from scipy.signal import lfilter

from tests.support.backtests import in_batches
from tests.support.browsing import HOSTILE
from trimtab import Table
from trimtab_service.reports.backtest import backtest_series
from trimtab_service.reports.backtest_page import backtest_page


def opened(visit, folder, result):
    path = folder / "report.html"
    path.write_text(backtest_page(backtest_series(result), f"{HOSTILE}$title.csv"), "utf-8")
    page = visit.open_file(path)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Backtest of {HOSTILE}$title.csv")
    return page


def test_a_soft_sensor_with_its_baselines_mechanisms_and_alarms(visit, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 1)) + 0.2 * random.normal(size=(1000, 4))
    table = Table((HOSTILE, "b", "c", "d"), x, targets=x[:, 1].tolist())
    x[700:, 0] += 4
    result = in_batches({"task": "regression", "algorithm": "sable", "folds": 3, "units": HOSTILE[:32]}, table)
    page, summary = opened(visit, tmp_path, result), result.summary()

    expect(visit.tile("Mean error")).to_contain_text(f"{summary['mae']:#.3g} {HOSTILE[:32]}")
    expect(visit.tile("Interval coverage")).to_contain_text(f"{summary['coverage']:.1%}")
    baselines = ["Trimtab", "Hold the last result", "Running mean", "Static model with bias update"]
    expect(visit.chart("error").locator(".bars .name")).to_have_text(baselines)
    page.get_by_text("Drift that started or ended").click()
    expect(visit.chart("drift")).to_contain_text(f"{HOSTILE} reads higher")

    steps = [note for note in result.notes if note["kind"] == "adaptation"]
    marks = visit.chart("mechanisms").locator(".trace").first.locator(".point")
    expect(marks).to_have_count(len(steps))
    expect(visit.point_at(marks.nth(5))).to_contain_text(steps[5]["mechanism"])
    page.mouse.down()
    page.mouse.up()
    reason = visit.chart("mechanisms").locator("details[open]")
    expect(reason).to_contain_text(steps[5]["message"])
    expect(reason.locator(".bars").first.locator(".name")).to_contain_text(list(steps[5]["losses"]))

    page.wait_for_timeout(400)  # Sooner than this, a second press is a double click.
    page.mouse.down()
    page.mouse.move(800, marks.nth(5).bounding_box()["y"], steps=3)
    page.mouse.up()
    expect(visit.button("Show all")).to_be_visible()
    assert visit.drawn("prediction")["layout"]["xaxis"]["range"][0] > 300
    assert visit.shows_no_markup()


def test_a_classifier_with_its_confusion_counts_and_sources(visit, tmp_path):
    random = np.random.default_rng(0)
    grade, x = random.integers(2, size=2000), random.normal(size=(2000, 2))
    x[:, 0] += 5 * grade + np.linspace(0, 6, 2000)
    table = Table(("density", "colour"), x, targets=np.array(["heavy", "light"])[grade].tolist())
    result = in_batches({"task": "classification"}, table, label_first=200)
    page, summary = opened(visit, tmp_path, result), result.summary()

    counts = summary["confusion"]["heavy"]
    heavy = page.get_by_role("region", name="Confusion counts").get_by_role("row").nth(1).get_by_role("cell")
    expected = ["heavy", sum(counts.values()), f"{summary['recall']['heavy']:.1%}", counts["heavy"], counts["light"]]
    expect(heavy).to_have_text(list(map(str, expected)))
    expect(visit.chart("source").locator("aside")).to_contain_text(f"Tracker{summary['sources']['tracker']:,}")
    page.get_by_text("Which model answered, and why").click()
    expect(visit.chart("source").get_by_text("The tracker answers")).to_be_visible()
    expect(visit.chart("prediction")).to_contain_text("Adapting without labels")


def test_a_failed_sensor_the_specification_and_the_dead_time(visit, tmp_path):
    random = np.random.default_rng(0)
    x = 50 + lfilter([0.3], [1, -0.95], random.normal(size=(3000, 3)), axis=0)
    y = x @ [3, -2, 0] + 0.1 * random.normal(size=3000)
    x[2400:2520, 0] = 0
    labels = [value if row % 15 == 0 else None for row, value in enumerate(y.tolist())]
    table = Table((HOSTILE, "FI", "PI"), x, 60_000_000 * np.arange(29_000_000, 29_003_000), targets=labels)
    result = replace(in_batches({"task": "regression", "spec": {"high": 55}}, table), dead_time_rows=40)
    page, summary = opened(visit, tmp_path, result), result.summary()

    expect(page.get_by_text("Dead time found: 40 rows, about 40 min.")).to_be_visible()
    expect(visit.tile("Warnings")).to_contain_text(f"{summary['doubtful_share']:.1%} were doubtful")
    expect(visit.chart("prediction").locator(".legend")).to_contain_text("at most 55DoubtfulUnder a warning")
    layout = visit.drawn("prediction")["layout"]
    assert layout["yaxis"]["range"][0] < 55 < layout["yaxis"]["range"][1]
    assert 55 in [shape["y0"] for shape in layout["shapes"]]
    assert max(filter(None, visit.drawn("risk")["data"][1]["y"])) == np.nanmax(result.off_spec)
    page.get_by_text("When it would have warned").click()
    expect(visit.chart("prediction").locator(".events")).to_contain_text(f"Check {HOSTILE} and its transmitter")
    assert visit.shows_no_markup()
    visit.fits_a_phone()
