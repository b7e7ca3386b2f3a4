from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.feeds import plant


def test_dialogs_say_what_will_happen_and_the_tabs_show_what_serves(server, visit):
    model, (rows, labels) = Remote(server, {"task": "regression", "algorithm": "steady"}), plant(110)
    model.teach(rows[:100], labels[:100])
    version = ok(model.post("/freeze", {"reason": "A test"}))["version"]
    page = visit.open(server, f"models/{model.name}/settings")
    plan, toast = page.get_by_role("dialog").locator(".plan"), page.locator("#toast")

    visit.button("Change the settings").click()
    expect(plan).to_have_text("These are the model's settings already.")
    visit.confirm()
    expect(toast).to_contain_text("Nothing changed.")

    visit.button("Change the settings").click()
    visit.add_row("Bound a gain", "b", "2", "1.5")
    expect(plan).to_contain_text("The lowest of b is above its highest")
    page.locator("[data-setting='params.gains'] input").nth(1).fill("0")
    expect(plan).to_contain_text("params.gains.b: from not set to between 0 and 1.5")
    expect(plan).to_contain_text(f"this waits: version {version} goes on serving")
    plan.scroll_into_view_if_needed()
    visit.confirm()
    expect(toast).to_contain_text("this waits")
    expect(page.locator(".card.plan")).to_contain_text("until you resume the model")
    expect(page.locator(".facts")).not_to_contain_text("Bounds on gains")
    visit.tab("Equation")
    expect(page.get_by_role("region", name="Gains")).not_to_contain_text("Bounds")

    model.predict(rows[100:])
    visit.change("Resume")
    expect(page.get_by_role("region", name="Gains")).to_contain_text("b1.5000 to 1.5")
    expect(page.get_by_text("A ramp is running")).to_be_visible()
    visit.fits_a_phone()

    visit.tab("Versions")
    visit.button(f"Roll back to version {version}").click()
    expect(plan).to_contain_text("params.gains.b: from between 0 and 1.5 to not set")
    visit.fits_a_phone()
    assert model.settle()["config"]["params"]["gains"] == {"b": [0, 1.5]}
