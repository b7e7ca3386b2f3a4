from pathlib import Path

import pytest

from trimtab.base.rows import STATUS_NAMES, Status
from trimtab.warnings.catalogue import CATALOGUE, Finding, Situation, standing

MANUAL = (Path(__file__).parents[2] / "docs/warnings.md").read_text()


def test_nothing_stands_by_default():
    assert standing(Situation()) == []


@pytest.mark.parametrize("code", sorted({kind.code for kind in CATALOGUE.values()}))
def test_the_manual_explains_each_warning(code):
    assert f"`{code}`" in MANUAL


@pytest.mark.parametrize("status", [status for status in Status if status != Status.EXCLUDED])
def test_the_manual_explains_each_status_that_a_prediction_can_have(status):
    assert f"`{STATUS_NAMES[status]}`" in MANUAL


def test_a_users_text_is_quoted_as_it_is():
    now = Situation(frozen_tags=["{now.pending}"])
    (finding,) = standing(now)
    assert (finding.key, finding.worded(now)[0]) == ("frozen_tag:{now.pending}", "Not moving: {now.pending}.")


def test_a_live_rule_overrules_what_the_worker_last_reported():
    reported = [Finding(kind="no_predictor"), Finding(kind="no_data")]
    assert [one.key for one in standing(Situation(has_rows=True, has_version=True, learned=10), reported)] == [
        "no_data"
    ]
