import os
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.browsing import file
from tests.support.feeds import minute, plant
from tests.support.processes import Server
from trimtab_service.core.admin.keys import create_key, revoke_key
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings


def test_from_an_upload_to_a_live_model(server, visit):
    rows, labels = plant(300)
    times = [f"04/03/2025 {index // 60:02}:{index % 60:02}" for index in range(300)]
    export = [f"{time},{row['a']},{row['b']},{row['c']},7" for time, row in zip(times, rows, strict=True)]
    lab = [f"S{row},C4,{times[row]},{times[row // 50 * 50 + 49]},{labels[row]}" for row in range(0, 300, 5)]
    taken = Remote(server, {"task": "classification"}, name="c4")

    page = visit.open(server)
    page.get_by_role("link", name="New model").click()
    for mistake in ("first.csv", "second.csv"):  # Their trials still hold both places when the right file comes.
        with page.expect_response("**/trial/read*"):
            page.get_by_label("Historian export").first.set_input_files(file(mistake, ["a,b", *["1,2"] * 100_000]))
    page.get_by_label("Lab results").first.set_input_files(
        file("lab.csv", ["sample_id,analysis,sampled_at,result_at,result", *lab])
    )
    page.get_by_label("Historian export").first.set_input_files(file("unit.csv", ["Time,a,b,c,spare", *export]))
    expect(page.locator(".banner", has_text="could have the day or the month first")).to_be_visible()
    expect(page.get_by_label("Date order")).to_be_focused()
    page.get_by_label("Date order").select_option("true")
    page.get_by_label("Time zone").fill("Europe/Amsterdam")
    visit.button("Read again").click()
    expect(visit.tile("Span")).to_contain_text("From 4 Mar 2025, 00:00:00")
    expect(page.get_by_role("region", name="Tags").get_by_role("row").last).to_contain_text("Never moves")

    expect(page.locator("[name=target] option:checked")).to_have_text("C4 (lab, 60 results)")
    expect(page.get_by_label("spareIt never moves from 7.")).not_to_be_checked()
    expect(page.get_by_label("How late results come").first).to_be_hidden()
    page.get_by_label("Units", exact=True).fill("wt%")
    visit.button("Run the backtest").click()
    expect(visit.tile("Mean error")).to_contain_text("wt%Over 48 labels")
    expect(visit.chart("error").locator(".bars")).to_contain_text("Hold the last result")
    backtested = visit.drawn("prediction")["data"][1]["y"]

    page.get_by_label("Reason").fill("The first model")
    page.get_by_label("Your name").fill("Shift B")
    visit.button("Create the model").click()
    expect(page.get_by_text("There is already a model called 'c4'")).to_be_visible()
    visit.refused(409)
    assert ok(taken.get())["config"]["task"] == "classification"
    page.get_by_label("Model name").fill("butane")
    visit.button("Create the model").click()
    expect(page.get_by_text("butane is live, with 300 rows and 60 labels learned.")).to_be_visible()
    expect(page.get_by_text(f"curl '{server.url}/v1/models/butane/labels?dry_run=true'")).to_be_visible()

    page.get_by_role("link", name="Open the model").click()
    expect(visit.tile("Prediction")).to_contain_text("wt%")
    assert visit.drawn("prediction")["data"][1]["y"] == pytest.approx(backtested)
    config = ok(Remote(server, name="butane").get())["config"]
    assert (config["features"], config["input"]["day_first"]) == (["a", "b", "c"], True)


def test_signing_in_empty_states_and_a_service_that_stops(visit, tmp_path):
    service = Service.open(Settings(data_dir=tmp_path))
    keys = {role: create_key(service, f"{role}-key", role) for role in ("read", "admin")}

    def sign_in(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with Server(data_dir=tmp_path) as server:
        server.http.headers["X-API-Key"] = keys["admin"]
        page = visit.open(server)
        sign_in("tt_wrong")
        expect(page.get_by_text("unknown or revoked")).to_be_visible()
        visit.refused(401)
        sign_in(keys["admin"])
        expect(page.get_by_role("link", name="Upload an export")).to_be_visible()
        assert keys["admin"] not in page.evaluate("document.cookie + JSON.stringify([localStorage, sessionStorage])")

        model, troubled = Remote(server, {"task": "regression"}, "a"), Remote(server, {"task": "regression"}, "b")
        troubled.predict(plant(300)[0])
        expect(page.locator(".fleet h2")).to_have_text(["b", "a"])
        page.get_by_role("link", name="a", exact=True).click()
        expect(page.get_by_role("heading", name="No readings yet")).to_be_visible()
        expect(visit.button("Freeze")).to_be_visible()

        visit.button("Sign out").click()
        sign_in(keys["read"])
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        visit.tab("Versions")
        expect(page.get_by_text("Adapted versions are served without approval.")).to_be_visible()
        expect(page.get_by_role("button")).to_have_text(["Sign out"])
        assert visit.errors == []

        revoke_key(service, "read-key")
        service.close()
        sign_in(keys["admin"])
        expect(visit.button("Freeze")).to_be_visible()
        model.http.delete(model.path)
        expect(page.get_by_role("link", name="All models")).to_be_visible()
        page.get_by_role("link", name="All models").click()
        expect(page.locator(".fleet h2")).to_have_text(["b"])
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer. This page shows what was known at")
    visit.excuse_failed_requests()


def test_a_key_for_one_model_sees_its_own_controls_and_commands_that_work(visit, tmp_path):
    with closing(Service.open(Settings(data_dir=tmp_path))) as service:
        key = create_key(service, "c4-admin", "admin", ["c4"])
    rows, labels = plant(60)
    rows = [{"timestamp": row["timestamp"], "TI'1 $HOME": row["a"], "FI 2": row["b"]} for row in rows]
    with Server(data_dir=tmp_path) as server:
        server.http.headers["X-API-Key"] = key
        model = Remote(server, {"task": "regression"}, "c4")
        model.teach(rows, labels)
        before, page = model.settle(), visit.open(server, "new")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Models")).to_be_visible()
        expect(page.get_by_role("link")).to_have_text(["Trimtab", "Models", "Deleted", "API", "c4"])
        expect(page.get_by_role("button")).to_have_text(["Sign out"])

        visit.tab("c4")
        visit.tab("Connect")
        expect(page.locator("pre")).to_contain_text([minute(59), minute(59), "/latest"])
        from_the_environment = page.locator("pre").all_inner_texts()
        page.get_by_label("Key to put in the commands").fill(key)
        visit.fits_a_phone()
        for commands, known in ((from_the_environment, key), (page.locator("pre").all_inner_texts(), "")):
            for command in commands:
                environment = {"PATH": os.environ["PATH"], "TRIMTAB_API_KEY": known}
                subprocess.run(["sh", "-c", f"{command} --fail"], env=environment, check=True, capture_output=True)
        after = model.settle()
        assert (after["counts"], after["version"]) == (before["counts"], before["version"])
        page.close()
