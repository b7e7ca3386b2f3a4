import re
import signal

from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.browsing import HOSTILE
from tests.support.feeds import minute, plant

SENSOR = {"task": "regression", "units": "wt%"}


def test_a_new_row_arrives_over_the_websocket_even_after_a_break(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(104)
    model.teach(rows[:100], labels[:100])
    visit.page.add_init_script(
        "WebSocket = class extends WebSocket { constructor(url) { super(url); window.socket = this; } };"
    )
    page = visit.open(server, f"models/{model.name}")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    expect(visit.tile("Prediction")).to_contain_text("4 Mar 2025, 02:39:00")

    # From here on, polling can only repeat the old prediction.
    stale = ok(model.get("/predictions/latest"))
    page.route("**/predictions/latest", lambda route: route.fulfill(json=stale))
    (issued,) = model.predict(rows[100:101])
    expect(visit.tile("Prediction")).to_contain_text(f"{issued['value']:.2f} wt%")
    expect(page.locator(".toolbar")).to_contain_text("01:00 to 02:40 (Europe/Amsterdam)")
    page.wait_for_function(
        "value => document.querySelector('.js-plotly-plot').data.some(({ y }) => y.includes(value))",
        arg=issued["value"],
    )

    with page.expect_websocket(lambda socket: "after=now" not in socket.url):
        page.evaluate("socket.close()")
        model.predict(rows[101:])
    expect(visit.tile("Prediction")).to_contain_text("02:43:00")


def test_freeze_roll_back_and_resume_are_audited(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(200)
    model.teach(rows[:150], labels[:150])
    page = visit.open(server, f"models/{model.name}/versions")
    visit.change("Freeze", "The analyser is being serviced")
    expect(page.locator(".badge", has_text="Frozen")).to_be_visible()
    model.teach(rows[150:], labels[150:])
    assert model.settle()["version"] == 3

    visit.change("Roll back to version 1", HOSTILE)
    expect(page.get_by_role("row").filter(has_text="Served")).to_contain_text("Rollback")
    expect(visit.tile("Version served")).to_contain_text("50 labels learned")
    visit.change("Resume")
    status = model.settle()
    assert (status["version"], status["frozen"]) == (4, False)

    visit.tab("Audit log")
    entries = page.get_by_role("region", name="Audit log").get_by_role("row")
    expect(entries).to_contain_text(["Resumed", "Rolled back from version 3 to 1", "The analyser is being serviced"])
    expect(entries.nth(2)).to_contain_text(f"{HOSTILE}Shift B")
    assert visit.shows_no_markup()


def test_a_held_label_stays_off_the_scale_until_someone_decides(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(160)
    model.teach(rows[:150], labels[:150])
    model.predict(rows[150:])
    ok(model.post("/labels", {"rows": [{"timestamp": minute(155), "value": 2000}]}))
    assert model.settle()["waiting"]["held_labels"] == 1
    page = visit.open(server, f"models/{model.name}")
    low, high = visit.drawn("prediction")["layout"]["yaxis"]["range"]
    assert low < min(labels[:150]) < max(labels[:150]) < high < 40
    expect(visit.chart("prediction")).to_contain_text("Off the scale")

    expect(visit.point_at(visit.chart("mechanisms").locator(".point").first)).to_contain_text("Click for the reason")
    page.mouse.down()
    page.mouse.up()
    expect(visit.chart("mechanisms").locator("details[open]")).to_contain_text("02:39:00")

    page.get_by_role("link", name="Review").click()
    visit.change("Discard the label of 4 Mar 2025, 03:35:00")
    expect(page.get_by_text("Held for a decision")).to_be_hidden()
    visit.change("Release the label of 4 Mar 2025, 03:35:00")
    assert model.settle()["counts"]["learned"] == 151

    visit.change("Exclude a span", start="2025-03-04T01:10", end="2025-03-04T01:19")
    status = model.settle()
    assert (status["exclusions"][0]["start"], status["counts"]["learned"]) == (minute(10), 141)
    visit.change("Lift the exclusion of 4 Mar 2025, 01:10:00 to 01:19:00")
    assert model.settle()["counts"]["learned"] == 151


def test_approval_and_challengers_on_a_model_without_times(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(350, timed=False)
    model.teach(rows[:300], labels[:300], size=100)
    page = visit.open(server, f"models/{model.name}/versions")
    visit.change("Require approval")
    model.teach(rows[300:], labels[300:])
    waiting = model.settle()["proposed_version"]
    visit.change("Approve")
    assert model.settle()["version"] == waiting

    visit.tab("Challengers")
    visit.change("Add a challenger", name="local", algorithm="sable", settings='{"folds": 3}')
    model.settle()
    expect(page.get_by_role("row").filter(has_text="local")).to_contain_text("folds 3")
    visit.change("Promote local")
    visit.change("Remove previous")
    status = model.settle()
    assert (status["config"]["algorithm"], status["challengers"]) == ("sable", [])
    assert all(entry["who"].startswith("Shift B") for entry in ok(model.get("/audit"))["audit"][1:])

    visit.tab("Trends")
    visit.button("200 rows").click()
    expect(page.locator(".toolbar")).to_contain_text("rows 150 to 349")
    visit.button("‹ Earlier").click()
    expect(page.locator(".toolbar")).to_contain_text("rows 50 to 249")


def test_names_stay_text_and_fit_a_phone(server, visit):
    model = Remote(server, {"task": "classification", "target": f"y{HOSTILE}"})
    rows, labels = plant(300, task="classification")
    for row, label in zip(rows, labels, strict=True):
        row[HOSTILE], row[f"y{HOSTILE}"] = row.pop("b"), {"high": f"c{HOSTILE}", "low": "__proto__"}[label]
    for part in (rows[:100], rows[100:]):
        model.predict(part)
        model.settle()
    page = visit.open(server, f"models/{model.name}")
    expect(visit.chart("prediction").locator("aside")).to_contain_text(HOSTILE)
    expect(visit.chart("drift").locator("aside")).to_contain_text(HOSTILE)
    expect(page.get_by_role("region", name="Confusion counts")).to_contain_text(f"Predicted c{HOSTILE}")
    expect(visit.chart("prediction").locator(".annotation-text")).to_contain_text(["__proto__", f"c{HOSTILE}"[:39]])
    expect(visit.point_at(visit.chart("prediction").locator(".bars .point").last)).to_contain_text("<b>T</b>&amp;")
    assert visit.shows_no_markup()

    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("Theme").select_option("dark")
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
    assert visit.drawn("error")["layout"]["hoverlabel"]["bgcolor"] == "rgb(29, 34, 40)"
    visit.tab("Connect")
    expect(page.get_by_text("Send labels")).to_be_visible()
    visit.tab("Models")
    expect(page.get_by_role("listitem").filter(has_text=model.name)).to_contain_text(f"y{HOSTILE}")
    assert visit.shows_no_markup()


def test_time_ticks_are_round_local_times_across_a_change_of_the_clocks(server, visit):
    page = visit.open(server)
    ticks = """async ([start, end]) => {
        const { timeTicks } = await import("./dashboard/static/ticks.js");
        return timeTicks(Date.parse(start), Date.parse(end), 5).ticktext;
    }"""
    night = page.evaluate(ticks, ["2025-10-25T22:00Z", "2025-10-26T02:00Z"])
    assert night == ["26 Oct", "01:00", "02:00", "02:00", "03:00"]
    year = page.evaluate(ticks, ["2024-11-20T00:00Z", "2025-11-20T00:00Z"])
    assert year == ["Jan 2025", "Apr 2025", "Jul 2025", "Oct 2025"]


def test_a_past_day_and_the_way_back_to_live(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(100)
    rows = [row | {"timestamp": minute(60 * hour)} for hour, row in enumerate(rows)]
    model.teach(rows, [1013 + label / 100 for label in labels])
    page = visit.open(server, f"models/{model.name}")
    expect(visit.tile("Prediction").locator(".figure")).to_have_text(re.compile(r"1013\.\d{2,} wt%"))
    visit.button("8 h").click()
    page.get_by_label("Go to day").fill("2025-03-05")
    expect(page.locator(".toolbar")).to_contain_text("5 Mar 2025, 00:00 to 23:59")
    visit.fits_a_phone()
    visit.button("Back to live").click()
    expect(page.locator(".toolbar")).to_contain_text("7 Mar 2025, 20:00 to 8 Mar 2025, 04:00")
    expect(visit.button("Back to live")).to_be_hidden()
    visit.tab("Labels")
    expect(page.locator("[data-title=Predicted]").first).to_have_text(re.compile(r"1013\.\d{3,} wt%"))


def test_a_frozen_model_can_drop_what_it_learned_unseen(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(150)
    model.teach(rows[:100], labels[:100])
    page = visit.open(server, f"models/{model.name}/versions")
    visit.change("Freeze", "The analyser has been reading high since the last calibration, by about a fifth")
    model.teach(rows[100:], labels[100:])
    visit.button("Roll back to version 2").click()
    expect(page.get_by_label("Your name")).to_be_empty()
    visit.button("Cancel").click()
    # On a slow network too, a change must not be refused because of the same person's last one.
    page.route(f"**/{model.name}", lambda route: (page.wait_for_timeout(500), route.continue_()))
    visit.change("Roll back to version 2")
    visit.change("Resume")
    page.unroute_all(behavior="wait")
    assert model.settle()["counts"]["learned"] == 100

    page.set_viewport_size({"width": 360, "height": 700})
    visit.tab("Audit log")
    log = page.get_by_role("region", name="Audit log")
    expect(log).to_contain_text("by about a fifth")
    assert log.evaluate("log => log.scrollWidth <= log.clientWidth")
    assert log.get_by_text("by about a fifth").bounding_box()["width"] > 200


def test_a_model_made_again_shows_nothing_of_the_old_one_and_a_hung_service_is_not_live(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(100)
    model.teach(rows, labels)
    page = visit.open(server, f"models/{model.name}")
    expect(visit.chart("prediction")).to_contain_text("target (wt%)")
    # The page must not learn of the deletion from a refusal.
    page.route(f"**/{model.name}", lambda route: route.abort())
    model.http.delete(model.path)
    Remote(server, {"task": "regression", "target": "RVP"}, model.name).predict(rows[:2])
    page.unroute(f"**/{model.name}")
    expect(visit.tile("Prediction")).to_contain_text("01:01:00")
    expect(visit.chart("prediction").get_by_role("heading", level=2)).to_have_text("RVP")

    live = page.get_by_text("Live", exact=True)
    expect(live).to_be_visible()
    server.process.send_signal(signal.SIGSTOP)
    try:
        expect(live).to_be_hidden(timeout=10_000)
        expect(page.get_by_role("alert")).to_contain_text("The service does not answer.")
    finally:
        server.process.send_signal(signal.SIGCONT)
    expect(live).to_be_visible()
    visit.excuse_failed_requests()


def test_a_change_is_refused_if_a_colleague_came_first(server, visit):
    model, (rows, labels) = Remote(server, SENSOR), plant(100)
    model.teach(rows, labels)
    page, colleague = visit.open(server, f"models/{model.name}/versions"), {"reason": "Shift A"}
    for button, first in (("Roll back to version 1", "/freeze"), ("Require approval", "/resume")):
        visit.button(button).click()
        ok(model.post(first, colleague))
        visit.confirm(refused=409)
        visit.button("Cancel").click()
        expect(visit.button("Resume" if first == "/freeze" else "Freeze")).to_be_visible()
    visit.tab("Labels")
    visit.button("Discard the label of 4 Mar 2025, 02:39:00").click()
    ok(model.post("/labels", {"rows": [{"timestamp": minute(99), "value": labels[99] + 0.1}]}))
    visit.confirm(refused=409)
    expect(page.get_by_role("dialog")).to_contain_text("so nothing was done")
    status = model.settle()
    assert (status["counts"]["learned"], status["config"]["approval"]) == (100, False)


def test_each_label_stands_at_the_prediction_that_it_was_scored_on(server, visit):
    model, (rows, labels) = Remote(server, SENSOR | {"labels": {"dead_time": "15m"}}), plant(120)
    for start in (0, 60):
        model.predict(rows[start : start + 60])
        samples = [{"timestamp": minute(row + 15), "value": labels[row]} for row in range(start, start + 40, 2)]
        ok(model.post("/labels", {"rows": samples}))
        model.settle()
    visit.open(server, f"models/{model.name}")
    line, dots = visit.drawn("prediction")["data"][1:3]
    (newest,) = ok(model.get("/labels", newest=True, limit=1))["labels"]
    assert (dots["y"][-1], line["y"][line["x"].index(dots["x"][-1])]) == (newest["value"], newest["predicted"])
    assert "Sampled 4 Mar 2025, 02:53:00" in dots["hovertext"][-1]
