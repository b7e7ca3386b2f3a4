import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.feeds import minute, plant

ROWS, LABELS = plant(300)


def test_the_sampling_tab_answers_the_question(server, visit):
    model = Remote(server, {"task": "regression", "units": "wt%", "spec": {"high": 24}})
    model.predict(ROWS)
    ok(model.post("/labels", {"rows": [{"row": row, "value": LABELS[row]} for row in range(0, 300, 4)]}))
    page = visit.open(server, f"models/{model.name}/sampling")
    page.get_by_label("Off-spec risk").fill("10")
    visit.button("Run the study").click()
    expect(page.locator(".verdict")).to_contain_text("Yes. With one sample in 5")
    margins = page.get_by_role("region", name="Margin to the high limit of 24 at a risk of 10%, in wt%")
    expect(margins.locator("tbody tr")).to_contain_text(["All", "One in 2", "One in 3", "One in 5"])
    page.screenshot(path="/dev/shm/bt_tab.png", full_page=True)  # SHOT
    visit.fits_a_phone()


def test_a_model_on_a_feed_is_studied_and_then_scored_as_in_its_backtest(server, visit):
    feed = f"{server.url}/v1/feeds/sampled-unit"
    ok(httpx.put(feed, json={}))
    for row in range(0, 300, 5):
        ok(httpx.post(f"{feed}/batches", json={"rows": ROWS[max(row - 4, 0) : row + 1]}))
        lab = {"timestamp": minute(row), "analysis": "C4", "value": LABELS[row]}
        ok(httpx.post(f"{feed}/labels", json={"rows": [lab]}))
    page = visit.open(server, "new/sampled-unit")
    page.get_by_label("Target").first.select_option(label="C4 (lab, 60 results)")
    page.get_by_label("How late results come").first.fill("12m")
    visit.button("Run the backtest").click()
    expect(page.get_by_text("The lab gave 60 results, each known 12 rows late")).to_be_visible()
    expect(page.get_by_text("Results scored: 48 of 60.")).to_be_visible()
    scores = page.locator(".bars", has_text="Static model with bias update").locator(".value").all_inner_texts()
    visit.button("Could we take fewer samples?").click()
    expect(page.get_by_role("region", name="Mean error").locator("tbody tr").first).to_contain_text(scores[0])
    page.screenshot(path="/dev/shm/bt_new.png", full_page=True)  # SHOT

    visit.create("sampled")
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    model = Remote(server, name="sampled")
    model.settle()
    live = ok(model.get("/series", start=minute(60)))["scores"]
    assert [live["mae"], *live["baselines"].values()] == pytest.approx(list(map(float, scores)), rel=0.005)
