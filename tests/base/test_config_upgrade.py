from trimtab.engine.assembly import resolve


def test_settings_that_an_earlier_release_wrote_out_are_still_taken():
    assert resolve({"task": "regression", "edition": 1}) == resolve({"task": "regression"})
