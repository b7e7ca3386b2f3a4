from playwright.sync_api import expect

from tests.support.api import Remote, ok
from tests.support.feeds import plant


def test_a_design_is_changed_read_as_an_equation_and_challenged(server, visit):
    model, (rows, labels) = Remote(server, {"task": "regression", "units": "wt%"}), plant(201)
    model.teach(rows[:150], labels[:150])
    page = visit.open(server, f"models/{model.name}/settings")
    visit.button("Change the settings").click()
    page.get_by_label("Algorithm").select_option("steady")
    page.get_by_label("Upper specification limit").fill("22")
    page.get_by_label("Bias gain").fill("7")
    visit.add_row("Bound a gain", "b", "0", "1.5")
    visit.add_row("Add a range", "a", "40", "")
    visit.add_row("Add a derived input", "ratio", "a / / c")
    for setting, complaint, label, mended in (
        ("derived", "at position 5", "Expression", "a / c"),
        ("params.bias_gain", "This must be at most 1.", "Bias gain", "0.5"),
    ):
        visit.confirm(refused=422)
        expect(page.locator(f"[data-setting='{setting}']")).to_contain_text(complaint)
        page.get_by_label(label).fill(mended)
    visit.fits_a_phone()
    visit.confirm()
    expect(page.locator(".facts").first).to_contain_text(
        "ratio = a / cBounds on gainsb: 0 to 1.5Specificationat most 22"
    )
    assert model.settle()["config"]["input"]["ranges"] == {"a": [40, None]}

    model.teach(rows[150:200], labels[150:200], size=10)
    model.predict([rows[200] | {"a": 0}])
    expect(visit.tile("Prediction")).to_contain_text("Doubtful: a is outside its valid range")
    expect(visit.tile("Prediction")).to_contain_text("Off-spec risk")
    visit.tab("Equation")
    equation = ok(model.get("/equation"))
    expect(page.get_by_role("region", name="Gains")).to_contain_text("b1.5000 to 1.5")
    expect(page.locator("pre").first).to_have_text(equation["formula"])
    page.get_by_label("Input").select_option("b")
    assert visit.drawn("gain")["data"][0]["y"][-1] == 1.5
    visit.fits_a_phone()

    visit.tab("Challengers")
    visit.button("Add a challenger").click()
    page.get_by_label("Challenger's name").fill("plain")
    page.locator("[data-setting=derived]").get_by_label("Remove this row").click()
    visit.confirm()
    (challenger,) = ok(model.get("/challengers"))["challengers"]
    assert (challenger["settings"]["derived"], challenger["settings"]["params"]["bias_gain"]) == ({}, 0.5)
