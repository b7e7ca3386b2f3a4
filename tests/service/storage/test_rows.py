"""Sealing, and taking many blocks at once, change nothing that anybody can see."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sqlalchemy import func, select

from tests.support.bench import Bench, restarted
from tests.support.feeds import labelled, minute, plant, values
from trimtab.base.errors import SnapshotError
from trimtab.base.recent import Recent
from trimtab.base.window import Window
from trimtab_service.core.log.lookup import look_up
from trimtab_service.storage import lanes, schema, snapshots
from trimtab_service.storage.rows import blocks, codec, readings, segments

SCALARS = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats() | st.text(st.characters(codec="utf-8"))
ARRAYS = st.sampled_from([np.float64, np.int64, np.uint8, bool]).flatmap(
    lambda kind: arrays(kind, array_shapes(max_dims=2, min_side=0))
)


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), SCALARS | ARRAYS), max_size=3), st.booleans())
def test_the_codec_loses_no_bit(items, sealed):
    def bits(item):
        return {k: (v.dtype, v.shape, v.tobytes()) if isinstance(v, np.ndarray) else repr(v) for k, v in item.items()}

    assert [bits(item) for item in codec.decode(codec.encode(items, sealed))] == [bits(item) for item in items]


@pytest.mark.parametrize("digits", [0, 2, 5])
def test_readings_with_few_decimals_take_little_more_room_than_their_steps_need(digits):
    random = np.random.default_rng(0)
    sent = (50_000 + random.integers(-50, 50, (512, 20)).cumsum(axis=0)) / 10**digits
    sent[random.random(sent.shape) < 0.01] = np.nan
    sent[7, :4] = [-0.0, np.inf, 1e300, np.pi]
    data = codec.encode([{"values": sent}], sealed=True)
    assert codec.decode(data)[0]["values"].tobytes() == sent.tobytes()
    assert len(data) < 1.5 * sent.size


def test_a_damaged_segment_is_not_read_as_other_numbers():
    data = bytearray(codec.encode([{"values": np.random.default_rng(0).normal(size=500)}], sealed=True))
    data[len(data) // 2] ^= 1
    with pytest.raises(SnapshotError, match="damaged"):
        codec.decode(bytes(data))


def test_sealed_rows_read_back_as_they_were_sent_and_issued(service, monkeypatch):
    monkeypatch.setattr(segments, "SEALED_ROWS", 16)
    rows, labels = plant(150)
    rows[70]["a"], rows[90]["late"] = 1e6, 7.5
    model = Bench(service, {"task": "regression", "features": list("abc"), "input": {"ranges": {"a": [0, 100]}}})
    issued = model.teach(rows[:60], labels[:60], size=20)
    sent = [*rows[:60], *rows[65:], *rows[60:65]]
    issued += [item for row in sent[60:] for item in model.post([row])["predictions"]]
    assert model.predictions() == issued
    view = look_up(service, model.name)
    with service.db.read() as connection:
        table = readings.between(connection, view.feed, 0, 150)
        stretches = blocks.by_row(connection, model.id, 0, 149)
        screened = np.concatenate([part.readings(("a",)) for part in blocks.rows_of(connection, view.feed, stretches)])
        stored = connection.execute(select(func.count()).select_from(schema.segments).filter_by(model_id=model.id))
        assert stored.scalar_one() < 20
    np.testing.assert_array_equal(table.values, np.array([[row.get(tag) for tag in table.tags] for row in sent], float))
    assert np.flatnonzero(np.isnan(screened)).tolist() == [65]
    assert [end for stretch in stretches for end in stretch.ends] == [20, 40, 60, *range(61, 151)]
    assert [warning["code"] for warning in model.post([rows[62], rows[100]])["warnings"]] == ["repeated_row"]


def trickle(model, task, each_row):
    """A row a request, with a few results and then none, and a sensor that drops out."""
    rows, labels = plant(330, task=task)
    model.teach(rows[:150], labels[:150])
    issued = []
    for number in range(150, 330):
        issued += model.post([rows[number] | ({"c": None} if 200 < number < 215 else {})])["predictions"]
        if number in (160, 175, 220, 230):
            model.label({"timestamp": minute(number - 5), "value": labels[number - 5]})
            model.work()
        each_row(model, number)
    return issued


def state_of(model):
    model.work()
    with model.service.db.read() as connection:
        (lane,) = lanes.of_model(connection, model.id)
        saved = lanes.checkpoint_at(connection, lane.id, lane.position)
        return contents(snapshots.load(connection, model.service.cache, model.id, saved.snapshot))


def contents(state):
    """Bit for bit, but for where a window happens to be cut into chunks."""
    if isinstance(state, Window):
        return contents(state.newest()) if state.size else None
    if isinstance(state, Recent):
        return contents(state.newest(20)) if state.size else None
    if is_dataclass(state):
        return {field.name: contents(getattr(state, field.name)) for field in fields(state)}
    if isinstance(state, tuple):
        return [contents(item) for item in state]
    return state.tobytes() if isinstance(state, np.ndarray) else repr(state)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_worker_that_takes_many_rows_at_once_comes_to_the_very_same_state(service, task, monkeypatch):
    config = {"task": task, "label_free": {"patience": 20, "boundary": "moving"}, "batch_size": 20}
    together, singly = Bench(service, config), Bench(service, config)
    trickle(together, task, lambda *_: None)
    expected = state_of(together)
    monkeypatch.setattr("trimtab.engine.engine.Engine.rows_at_a_time", 1)
    trickle(singly, task, lambda *_: None)
    assert state_of(singly) == expected


def test_a_process_that_has_forgotten_everything_predicts_and_learns_the_same(service):
    def forget(model, number):
        if number % 7 == 0:
            model.work()
            model.service = restarted(service)

    steady, forgetful = Bench(service, {"task": "regression"}), Bench(service, {"task": "regression"})
    issued = trickle(steady, "regression", lambda model, number: number % 7 or model.work())
    assert values(trickle(forgetful, "regression", forget)) == values(issued)
    assert state_of(forgetful) == state_of(steady)


def test_only_the_traces_of_rows_whose_label_came_after_a_checkpoint_are_stored(service):
    rows, labels = plant(200)
    model = Bench(service, {"task": "regression"})
    model.post(labelled(rows[:100], labels[:100]))
    model.post(rows[100:])
    model.work()
    model.label({"row": 150, "value": labels[150]})
    model.work()
    with service.db.read() as connection:
        (lane,) = lanes.of_model(connection, model.id)
        assert [(trace.first_row, trace.last_row) for trace in lanes.traces_of_rows(connection, lane.id, 0, 200)] == [
            (150, 150)
        ]
