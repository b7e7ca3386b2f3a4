from datetime import datetime, timedelta

import pytest

from tests.support.exports import Read, refusal
from trimtab.base.errors import InputError


def stamp(minute):
    return f"{(datetime(2025, 3, 14) + timedelta(minutes=minute)).isoformat()}Z"


def recorded(order=1, **minutes):
    return {
        "Items": [
            {"Name": name, "Items": [{"Timestamp": stamp(at), "Value": at} for at in each][::order]}
            for name, each in minutes.items()
        ]
    }


def summaries(**minutes):
    items = [
        {"Type": kind, "Value": {"Timestamp": stamp(at), "Value": at}} for kind, each in minutes.items() for at in each
    ]
    return {"Items": [{"Name": "a", "Items": items}]}


@pytest.mark.parametrize("max_count", [1_000, 500, 64])
def test_nothing_is_taken_beyond_a_tag_that_was_cut_at_max_count(max_count):
    read = Read(recorded(fast=range(max_count), slow=range(0, 1_440, 30)), interval="1m")
    assert (read.times[-1], read.warnings) == (stamp(max_count - 1), {"partial_reply": 1})
    assert f"after {stamp(max_count - 1)}" in read.messages


def test_a_reply_with_the_newest_first_is_cut_at_its_other_end():
    read = Read(recorded(-1, fast=range(440, 1_440), slow=range(0, 1_440, 30)), interval="1m")
    assert (read.times[0], read.warnings) == (stamp(440), {"partial_reply": 1})


@pytest.mark.parametrize("fast", [range(777), range(0, 1_400, 14)], ids=["goes quiet", "a round count"])
def test_a_whole_reply_is_not_cut(fast):
    read = Read(recorded(fast=fast, slow=range(0, 1_411, 30)), interval="1m")
    assert (read.times[-1], read.warnings) == (stamp(1_410), {})


@pytest.mark.parametrize("place", [lambda body: body, lambda body: body["Items"][0]], ids=["reply", "stream"])
def test_a_reply_that_broke_off_is_refused(place):
    body = recorded(a=range(3))
    place(body)["WebException"] = {"StatusCode": 500, "Errors": ["Connection lost"]}
    with pytest.raises(InputError, match=r"WebException.*Connection lost"):
        Read(body)


def test_a_summary_counts_from_the_end_of_its_period():
    read = Read(summaries(Average=[0, 10, 20], Maximum=[7, 10, 29]))
    assert (read.times, read.warnings) == ([stamp(10), stamp(20), stamp(30)], {"summary_time": 1})
    assert read.columns == {"a.Average": [0, 10, 20], "a.Maximum": [7, 10, 29]}


def test_summaries_that_are_stamped_at_the_end_stay_there():
    read = Read(summaries(Average=[10, 20]), summary_time="end")
    assert (read.times, read.warnings) == ([stamp(10), stamp(20)], {})


def test_a_single_summary_needs_its_period():
    assert refusal(Read, summaries(Average=[0])) == "input.summary_time"
    assert Read(summaries(Average=[0]), interval="10m").times == [stamp(10)]
