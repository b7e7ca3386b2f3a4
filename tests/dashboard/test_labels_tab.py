"""Deciding on lab results in the browser."""

import subprocess

from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.browsing import HOSTILE
from tests.support.feeds import minute, plant
from tests.support.servers import program


def model_with(server, *lines):
    model = Remote(server, {"task": "regression", "target": "Q", "units": "wt%"})
    model.predict(plant(20)[0])
    send(model, *lines)
    return model


def send(model, *lines):
    text = "".join(f"S{row},{minute(row)},{value},{units},{status}\n" for row, value, units, status in lines)
    ok(model.post("/labels", content=f"Sample,Sampled,Result,Units,Status\n{text}"))
    model.settle()


def outcomes(model):
    model.settle()
    return [label["outcome"] for label in ok(model.get("/labels"))["labels"]]


def test_results_that_are_set_aside_are_decided_many_at_once(server, visit):
    model = model_with(server, (1, 20.1, "wt%", "Final"))
    send(model, (1, 20.2, "wt%", "Final"), (2, 9000, "ppm", "Final"), *((row, 20, "wt%", HOSTILE) for row in (3, 4, 5)))
    page = visit.open(server, f"models/{model.name}/labels")
    held = page.locator("[data-key=held]")
    expect(held).to_contain_text("9000 ppm")
    expect(held).to_contain_text(f"Not final: {HOSTILE}")
    assert visit.shows_no_markup()
    visit.fits_a_phone()

    for clock in ("01:03:00", "01:04:00"):
        held.get_by_role("row", name=clock).get_by_role("checkbox").check()
    visit.change("Release 2 chosen")
    held.get_by_role("button", name="Choose all 2 shown").click()
    visit.change("Discard 2 chosen")
    expect(held).to_be_hidden()
    assert outcomes(model) == ["queued", "queued", "queued", "discarded", "discarded"]

    page.get_by_role("button", name="History of the label").click()
    expect(page.get_by_role("dialog").locator("tbody tr")).to_contain_text(["20.1", "20.2"])


def test_the_connect_tabs_command_undoes_no_correction_made_since(server, visit):
    model = model_with(server, (1, 56.45, "wt%", "Final"))
    page = visit.open(server, f"models/{model.name}/connect")
    command = page.locator("pre", has_text="/labels").inner_text()
    send(model, (1, 55.85, "wt%", "Final"))
    before = ok(model.get("/labels"))
    program("curl")
    subprocess.run(["sh", "-c", f"{command} --fail"], check=True, capture_output=True)
    assert ("56.45" in command, ok(model.get("/labels")), before["labels"][0]["value"]) == (True, before, 55.85)
