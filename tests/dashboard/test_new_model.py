"""The wrong turns on the way to a model, and the way back from each."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.browsing import HOSTILE, file
from tests.support.feeds import minute, plant
from trimtab.base.config.reading import LabColumns, ReadingConfig

ROWS, LABELS = plant(300)


def test_every_reading_setting_has_a_field(server, visit):
    page = visit.open(server, "new")
    keys = page.evaluate("""async () => {
        const { READING_FIELDS, LAB_FIELDS } = await import("./dashboard/static/reading-fields.js");
        return [...READING_FIELDS, ...LAB_FIELDS].map(({ key }) => key);
    }""")

    def leaves(settings, prefix):
        for name, value in settings.items():
            nested = isinstance(value, dict) and value
            yield from leaves(value, f"{prefix}.{name}") if nested else [f"{prefix}.{name}"]

    wanted = {*leaves(ReadingConfig().model_dump(), "input"), *leaves(LabColumns().model_dump(), "labels.columns")}
    assert wanted | {"labels.sample_point"} == set(keys)


def test_an_awkward_export_and_lab_file_become_a_model_that_agrees_with_its_backtest(server, visit, tmp_path):
    export = [
        f"{row['timestamp']},{-200 if index % 40 == 7 else row['a']},{row['b']},{row['c']},{1013 + index / 1000},7"
        for index, row in enumerate(ROWS)
    ]
    lab = [
        f"{point}{row},{point},{analysis},{minute(row)},{LABELS[row] * scale}"
        for row in range(0, 300, 10)
        for point, analysis, scale in (("Top", "C4", 1), ("Bottom", "C4", -1), ("Top", "C5", 2))
    ]
    page = visit.open(server, "new")
    visit.upload("Lab results", "lab.csv", [])
    visit.upload("Historian export", "unit.csv", [f"Time,a,b,c,PI1,{HOSTILE}", *export])
    expect(page.get_by_text("In the lab file: lab.csv is empty.")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        visit.button("Choose another file").click()
    chooser.value.set_files(file("lab.csv", ["sample_id,sample_point,analysis,sampled_at,result", *lab]))

    tags = page.get_by_role("region", name="Tags").get_by_role("row")
    expect(tags.nth(1)).to_contain_text("-200")
    expect(tags.nth(4)).to_contain_text("1013.299")
    page.get_by_label("Algorithm").select_option("steady")
    page.get_by_label("Target").first.select_option(label="C4 at Top (lab, 30 results)")
    page.get_by_label("Bias gain").fill("0,5")
    page.get_by_role("checkbox", name="PI1").uncheck()
    visit.button("Treat -200 as no reading").click()
    expect(tags.nth(1)).to_contain_text("8 (2.7%)")
    expect(tags.nth(1)).not_to_contain_text("-200")
    expect(page.get_by_label("Algorithm")).to_have_value("steady")
    expect(page.get_by_label("It never moves from 7.")).not_to_be_checked()

    late = page.get_by_label("How late results come").first
    late.fill("soon")
    visit.button("Run the backtest").click()
    expect(page.locator("[data-setting=late]")).to_contain_text("'soon' is not a duration")
    expect(late).to_be_focused()
    late.fill("25m")
    late.press("Enter")
    expect(visit.tile("Mean error")).to_contain_text("Over 18 labels")
    backtested = visit.drawn("prediction")["data"][1]["y"]
    visit.fits_a_phone()
    assert visit.shows_no_markup()
    with page.expect_download() as download:
        visit.button("Save the report").click()
    download.value.save_as(tmp_path / "report.html")

    # The service is away at first, and the page is closed as soon as it has the files.
    page.route(re.compile(r"/history\?"), lambda route: route.abort(), times=1)
    visit.create("top-c4")
    expect(page.get_by_text("top-c4 exists, but its history could not be sent.")).to_be_visible()
    with page.expect_response(re.compile(r"/history\?")):
        visit.button("Send it again").click()
    page.close()
    Remote(server, name="top-c4").settle()
    page = visit.use(page.context.new_page()).open(server, "models/top-c4")
    status = Remote(server, name="top-c4").settle()
    assert (status["counts"]["rows"], status["counts"]["labels"]) == (300, 30)
    config = status["config"]
    assert (config["features"], config["params"]["bias_gain"]) == (["a", "b", "c"], 0.5)
    assert (config["labels"]["sample_point"], config["input"]["missing"]) == ("Top", [-200])
    expect(page.locator(".toolbar")).to_contain_text("to 05:59")
    assert visit.drawn("prediction")["data"][1]["y"] == pytest.approx(backtested)

    visit.open_file(tmp_path / "report.html")
    expect(page.get_by_text("-200 is listed in")).to_be_visible()
    expect(visit.tile("Mean error")).to_contain_text("Over 18 labels")
    visit.excuse_failed_requests()


def test_a_text_column_makes_a_classifier_and_a_poor_one_is_called_poor(server, visit):
    # The result stays for a long while, and the tags say nothing about it.
    noise = np.random.default_rng(0).normal(size=(120, 2)).round(3)
    lines = [f"{a},{b},{('Pass', 'Fail')[row // 30 % 2]}" for row, (a, b) in enumerate(noise)]
    page = visit.open(server, "new")
    visit.upload("Historian export", "line.csv", ["a,b,Result", *lines])
    page.get_by_label("Target").first.select_option(label="Result (text)")
    expect(page.get_by_label("It is")).to_have_value("classification")
    page.get_by_label("How late results come, in rows").fill("a few")
    visit.button("Run the backtest").click()
    expect(page.locator("[data-setting=late_rows]")).to_contain_text("“a few” is not a whole number")
    page.get_by_label("How late results come, in rows").fill("0")
    page.get_by_label("Algorithm").first.select_option("dwm")
    visit.button("Run the backtest").click()
    expect(page.get_by_text("This model is worse than using no model.")).to_have_count(2)
    visit.create("line")
    expect(page.get_by_text("line is live, with 120 rows")).to_be_visible()
    assert ok(Remote(server, name="line").get("/predictions/latest"))["value"] in ("Pass", "Fail")
