import numpy as np
import pytest
from scipy import stats

from tests.support.backtests import regress
from tests.support.classes import adapt
from tests.support.data import data_set
from tests.support.plants import plane
from trimtab import Batch, ConfigError, Table, backtest
from trimtab.algorithms.sable import Sable, grid
from trimtab.algorithms.sable.descriptor import Evidence, describe
from trimtab.algorithms.sable.ensemble import most_alike, weigh, weigh_as_published
from trimtab.strategies.adapter import StrategyAdapter
from trimtab.strategies.mechanisms import Mechanisms
from trimtab.strategies.xvselect import contiguous_blocks, cross_validate


def error(sable, state, batch):
    return np.abs(sable.predict(state, batch.x) - batch.y).mean()


def grown(sable, batches):
    state = sable.start(batches[0])
    for batch in batches[1:]:
        state = adapt(sable, state, "SAM4", batch)
    return state


def losses(batches, **params):
    adapter, state, found = StrategyAdapter(Sable(params)), None, []
    for batch in batches:
        learned = adapter.learn_batch(state, batch)
        state = learned.state
        found.append(learned.note["loss"])
    return np.array(found[1:])


def mae(name, rows=None, **config):
    return regress(*data_set(f"regression/{name}", rows), {"algorithm": "sable", **config}).loss


def test_forgetting_follows_a_shift_faster_than_training_alone():
    sable = Sable()
    state, shifted = sable.start(plane(0, 400)), plane(1, 400, level=10)
    errors = [error(sable, adapt(sable, state, name, shifted), shifted) for name in ("SAM0", "SAM1", "SAM2")]
    assert errors == pytest.approx([10, 5, 2], rel=0.1)


def test_only_the_expert_that_predicts_a_row_best_learns_it():
    sable = Sable()
    state = grown(sable, [plane(0), plane(1, level=50)])
    old, new = adapt(sable, state, "SAM1", plane(2, level=49)).experts
    assert old is state.experts[0]
    assert new.model.typical_target == pytest.approx(49.5, abs=1)


def test_reweighing_hands_the_weight_back_to_an_old_expert():
    sable = Sable()
    state, again = grown(sable, [plane(0), plane(1, level=50)]), plane(2)
    assert error(sable, state, again) > 25
    for _ in range(4):
        state = adapt(sable, state, "SAM3", again)
    assert error(sable, state, again) < 2
    (name, share), (_, rest) = sable.members(state)
    assert name.startswith("Local model 1")
    assert share > 0.9
    assert share + rest == pytest.approx(1)


def test_experts_that_predict_alike_are_merged():
    sable, batch = Sable(), plane(0)
    assert len(grown(sable, [batch, batch]).experts) == 1


@pytest.mark.parametrize(("published", "count"), [(False, 3), (True, 6)])
def test_the_cap_on_experts_holds_except_under_the_published_rules(published, count):
    sable = Sable({"max_experts": 3, "published_rules": published})
    assert len(grown(sable, [plane(seed, level=20 * seed, centre=5) for seed in range(6)]).experts) == count


def test_too_few_rows_build_no_expert():
    sable = Sable()
    state = grown(sable, [plane(0), plane(1, level=50), plane(2, rows=3, level=99)])
    assert len(state.experts) == 2


@pytest.mark.parametrize("seed", range(8))
def test_likeness_is_a_paired_t_test(seed):
    predictions = np.random.default_rng(seed).normal([[0], [1], [2]], size=(3, 12))
    p = {(i, j): stats.ttest_rel(predictions[i], predictions[j]).pvalue for i, j in [(0, 1), (0, 2), (1, 2)]}
    pair = max(p, key=p.get)
    assert most_alike(predictions) == (*pair, p[pair] <= 0.05)


def test_weights_survive_underflow_and_fall_to_the_newest_expert():
    competence = np.array([[[3e-200, 0]] * 2, [[1e-200, 0]] * 2])
    mixed, _ = weigh(competence, np.array([[10.0, 10], [20, 20]]))
    assert mixed.tolist() == pytest.approx([11, 20])


def test_the_published_weights_fall_to_the_newest_expert_when_the_products_underflow():
    rows = [[[1, 3e-200, 1e-200], [1, 1e-200, 1e-200]], [[3, 1, 1], [1, 1, 1]], [[0, 0, 0], [0, 0, 0]]]
    competence, predictions = np.moveaxis(np.array(rows), 0, -1).copy(), np.array([[10.0] * 3, [20.0] * 3])
    assert weigh(competence, predictions)[0].tolist() == pytest.approx([12.5, 12.5, 20])
    assert weigh_as_published(competence, predictions)[0].tolist() == pytest.approx([20, 12.5, 20])


def test_a_table_is_a_weighted_sum_of_normal_densities():
    random = np.random.default_rng(0)
    points, merit = random.normal(size=(2, 9)), random.random(9)
    descriptor = describe(Evidence(points, merit, grid.kernel_widths(points, 0.5, 1.0)), 6)
    score, target = (stats.norm.pdf(np.linspace(p.min(), p.max(), 6)[:, None], p, p.std(ddof=1) / 2) for p in points)
    np.testing.assert_allclose(descriptor.tables[0], score * merit @ target.T)


@pytest.mark.parametrize(
    ("second", "expected"), [([0, 1, 2, 3], [0, 1, 2, 3]), ([4, 5, 6, 7], [0, 2, 4, 6]), ([2, 3, 4, 5], [0, 1, 3, 4])]
)
def test_joined_axes_are_thinned_evenly(second, expected):
    assert grid.join(np.array([[0.0, 1, 2, 3]]), np.array([second], float)).tolist() == [expected]


@pytest.mark.parametrize("params", [{}, {"descriptor_memory": 0, "max_experts": 2}, {"published_rules": True}])
@pytest.mark.parametrize(("rows", "folds"), [(33, 10), (5, 2), (2, 2)])
def test_the_shortcut_for_folds_equals_the_general_way(params, rows, folds):
    sable = Sable(params)
    state = grown(sable, [plane(seed, level=seed, centre=seed / 4, noise=0.5) for seed in range(4)])
    batch, blocks = plane(9, rows, level=1.5, noise=0.5), contiguous_blocks(rows, folds)
    assert len(state.experts) > 1
    expected = cross_validate(Mechanisms(sable), state, batch, blocks)
    np.testing.assert_allclose(sable.fold_losses(state, batch, blocks), expected, rtol=1e-9)


def test_units_do_not_matter():
    batches = [plane(seed, tags=5, level=seed % 3 * 4, noise=0.5) for seed in range(6)]
    converted = [Batch(batch.x * [1e-6, 1, 1e6, 3, -2] + 20, 1e4 * batch.y + 273) for batch in batches]
    np.testing.assert_allclose(losses(converted), 1e4 * losses(batches), rtol=1e-4)


def test_a_column_that_starts_to_move_is_learned():
    still = [plane(seed) for seed in range(2)]
    still = [Batch(batch.x * [1, 1, 0] + 0.1, batch.y - 3 * batch.x[:, 2]) for batch in still]
    assert losses([*still, *(plane(seed, centre=0.1) for seed in range(2, 5))])[-1] < 0.1


@pytest.mark.parametrize("place", ["x", "y"])
def test_it_recovers_from_one_wild_value(place):
    batches = [plane(seed) for seed in range(7)]
    getattr(batches[2], place).flat[7] = 1e15
    assert losses(batches)[-1] < 0.1


@pytest.mark.parametrize(("rows", "tags", "latent"), [(2, 3, 3), (8, 200, 3), (8, 200, 20), (30, 1, 20)])
def test_awkward_shapes_stay_within_reason(rows, tags, latent):
    batches = [plane(seed, rows if seed else max(rows, Sable.min_rows), tags) for seed in range(4)]
    spread = np.concatenate([batch.y for batch in batches]).std()
    assert losses(batches, latent=latent).max() < 3 * spread


def test_a_rows_prediction_is_the_same_to_the_last_bit_in_any_call():
    sable = Sable()
    state, x = grown(sable, [plane(seed, level=3 * seed) for seed in range(5)]), 4 * plane(7).x
    assert sable.predict(state, x).tolist() == [sable.predict(state, x[[row]])[0] for row in range(len(x))]


def test_the_state_does_not_share_the_callers_rows():
    sable, batch = Sable(), plane(0)
    assert not np.shares_memory(sable.start(batch).latest, batch.x)


@pytest.mark.parametrize("params", [{"latent": 0}, {"forgetting": 2}, {"descriptor_memory": 1}, {"latnet": 3}])
def test_bad_params_are_refused(params):
    with pytest.raises(ConfigError, match=r"params\."):
        backtest({"task": "regression", "algorithm": "sable", "params": params}, Table(("x",), np.ones((1, 1))))


def test_the_defaults_track_a_gas_turbine():
    assert mae("gas_turbine_nox", 6000) <= 4.0


@pytest.mark.parametrize(
    ("strategy", "correction", "published"), [("SAM1", 0, 0.117), ("SAM4", 1, 0.116), ("xvselect", 1, 0.112)]
)
def test_the_published_rules_reproduce_the_paper(strategy, correction, published):
    params = {"latent": 6, "forgetting": 0.25, "published_rules": True}
    found = mae("debutanizer", params=params, batch_size=100, strategy=strategy, correction=correction)
    assert found == pytest.approx(published, rel=0.05)


@pytest.mark.parametrize(
    ("name", "params", "strategy", "correction", "published"),
    [
        pytest.param("sulfur", {"latent": 7, "kernel_width": 0.1}, "SAM2", 1, 0.058, id="weights that underflow"),
        pytest.param("catalyst", {"latent": 12, "forgetting": 0.25}, "xvselect", 0, 0.030, id="a near tie"),
    ],
)
def test_the_published_rules_hold_in_the_last_digits(name, params, strategy, correction, published):
    params = params | {"descriptor_memory": 0, "published_rules": True}
    found = mae(name, params=params, batch_size=100, strategy=strategy, correction=correction)
    assert found == pytest.approx(published, rel=0.05)


@pytest.mark.parametrize("jitter", [1e-9, 1e-3])
def test_a_standby_pump_that_starts_does_no_harm(jitter):
    batch = plane(0, 600, tags=2, level=10)
    x = np.c_[batch.x, 50.0 * (np.arange(600) >= 320) + jitter * np.random.default_rng(1).normal(size=600)]
    result = regress(x, batch.y, {"algorithm": "sable"})
    assert np.nanmax(np.abs(result.predicted - batch.y)) < 0.5 * batch.y.std()


@pytest.mark.parametrize("name", ["debutanizer", "kamyr_digester"])
def test_the_defaults_beat_the_running_mean_on_noisy_plants(name):
    summary = regress(*data_set(f"regression/{name}"), {"algorithm": "sable"}).summary()
    assert summary["mae"] < summary["baselines"]["running_mean"]
