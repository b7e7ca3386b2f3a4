"""On the way to a model the reader changes a file, the target or the design, and nothing stale stays behind."""

import numpy as np
from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.feeds import minute, plant

ROWS, LABELS = plant(300)
EXPORT = ["Time,a,b,c", *(f"{row['timestamp']},{row['a']},{row['b']},{row['c']}" for row in ROWS)]
LAB = [
    "sample_id,analysis,sampled_at,result",
    *(f"S{row},C4,{minute(row)},{-9999 if row == 100 else LABELS[row]}" for row in range(0, 300, 5)),
    *(f"S{row},C5,{minute(row)},{ROWS[row]['c']}1" for row in range(0, 300, 5)),
]


def aim(page, label):
    page.get_by_label("Target").first.select_option(label=label)


def test_designs_are_tried_compared_and_gone_back_to(server, visit):
    page = visit.open(server, "new")
    visit.upload("Lab results", "unit.csv", EXPORT)
    visit.upload("Historian export", "lab.csv", LAB)
    visit.button("Swap the files").click()
    expect(page.get_by_text("-9999 looks like a fault code: it comes 1 time in C4 in the lab file")).to_be_visible()
    visit.button("Treat -9999 as no reading").click()
    aim(page, "C4 (lab, 59 results)")
    units, run = page.get_by_label("Units", exact=True), visit.button("Run the backtest")
    units.fill("wt%")
    run.click()
    expect(visit.tile("Mean error")).to_contain_text("wt%")
    first_error = visit.tile("Mean error").locator(".figure").inner_text()

    # The button is near the top of the window, and all below it is about to be out of date.
    page.get_by_label("How late results come").first.focus()
    run.evaluate("button => scrollBy(0, button.getBoundingClientRect().top - 250)")
    before = run.bounding_box()
    page.keyboard.type("30m")
    expect(visit.button("Create the model")).to_be_hidden()
    expect(page.get_by_text("The design has changed since this backtest.")).to_be_visible()
    page.mouse.move(before["x"] + 10, before["y"] + 10)
    page.mouse.down()
    assert run.bounding_box() == before
    page.mouse.up()
    runs = page.get_by_role("region", name="Backtests so far").locator("tbody tr")
    expect(runs).to_contain_text(["How late results come: 30m", "How late results come: not set"])
    expect(runs.last).to_contain_text(first_error)

    page.get_by_text("Tags to predict from").click()
    for tag in "abc":
        page.get_by_role("checkbox", name=tag, exact=True).uncheck()
    run.click()
    expect(page.get_by_text("No tag is chosen to predict from.")).to_be_visible()
    visit.refused(422)
    page.get_by_role("checkbox", name="c", exact=True).check()
    run.click()
    expect(runs).to_contain_text(["Tags: c", "Tags: all", "Tags: all"])
    visit.fits_a_phone()

    visit.button("Go back to backtest 1").click()
    expect(visit.tile("Mean error")).to_contain_text(first_error)
    expect(page.get_by_label("How late results come").first).to_have_value("")
    expect(page.get_by_role("checkbox", name="a", exact=True)).to_be_checked()
    visit.create("first-design")
    expect(page.get_by_text("first-design is live")).to_be_visible()
    config = ok(Remote(server, name="first-design").get())["config"]
    assert (config["features"], config["units"], config["input"]["missing"]) == (["a", "b", "c"], "wt%", [-9999])


def test_what_was_said_of_one_target_or_file_is_not_said_of_the_next(server, visit):
    page = visit.open(server, "new")
    visit.upload("Lab results", "lab.csv", LAB)
    noise = np.random.default_rng(0).normal(size=300).round(3)
    visit.upload("Historian export", "unit.csv", [f"{line},{d}" for line, d in zip(EXPORT, ["d", *noise], strict=True)])
    aim(page, "C5 (lab, 60 results)")
    units, ranking = page.get_by_label("Units", exact=True), page.get_by_role("region", name="Ranking")
    units.fill("ppm")
    page.get_by_text("What you know of the process").click()
    page.get_by_label("Upper specification limit").fill("9")
    aim(page, "C4 (lab, 60 results)")
    expect(units).to_have_value("")
    expect(page.get_by_label("Upper specification limit")).to_have_value("")
    expect(page.get_by_label("Fit the target as")).to_have_value("none")

    page.get_by_text("Tags to predict from").click()
    visit.button("Rank the tags").click()
    visit.button("Tick only those that add something").click()
    unticked = page.locator(".checks input:not(:checked)")
    expect(unticked).to_have_count(1)
    units.fill("wt%")
    expect(ranking).to_be_visible()
    aim(page, "C5 (lab, 60 results)")
    expect(ranking).to_be_hidden()
    expect(unticked).to_have_count(0)
    expect(units).to_have_value("ppm")

    def dated(day):
        return ["Time,x,y", *(f"{day}/2025 00:{row:02},{row},{row % 7}" for row in range(30))]

    visit.upload("Historian export", "dutch.csv", dated("04/05"))
    page.get_by_label("Date order").select_option("true")
    page.get_by_label("Time zone").fill("Europe/Amsterdam")
    visit.button("Read again").click()
    expect(visit.tile("Span")).to_contain_text("From 4 May 2025")
    expect(page.get_by_text("The lab results are from another period than the readings.")).to_be_visible()
    expect(units).to_have_value("")
    visit.upload("Historian export", "american.csv", dated("06/07"))
    expect(page.locator(".banner", has_text="could have the day or the month first")).to_be_visible()
    expect(page.get_by_label("Date order")).to_have_value("")
    visit.button("They hold for this file too").click()
    expect(visit.tile("Span")).to_contain_text("From 6 Jul 2025")


def test_a_shared_feed_keeps_every_column_of_classes(server, visit):
    colours = ["Dark" if row["b"] > ROWS[0]["b"] else "Pale" for row in ROWS[:120]]
    lines = [f"{line},{('Pass', 'Fail')[row // 7 % 2]},{colours[row]}" for row, line in enumerate(EXPORT[1:121])]
    page = visit.open(server, "new")
    visit.upload("Historian export", "line.csv", ["Time,a,b,c,Result,Colour", *lines])
    aim(page, "Result (text)")
    visit.button("Run the backtest").click()
    page.get_by_label("Keep the data in a shared feed").check()
    page.get_by_label("Feed name").fill("coating")
    visit.create("coating-result")
    page.get_by_role("link", name="Make another model on this feed").click()
    aim(page, "Colour (lab, 120 results)")
    visit.button("Run the backtest").click()
    visit.create("coating-colour")
    expect(page.get_by_text("coating-colour is live")).to_be_visible()
    labels = Remote(server, name="coating-colour")
    labels.settle()
    assert [label["value"] for label in ok(labels.get("/labels"))["labels"]] == colours
