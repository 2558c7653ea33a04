"""Columns with an empty range, against counterfactuals that are read off the true quantiles."""

import numpy as np
import pytest
from scipy import stats

import causalfair as cf
from causalfair.structural.mechanisms.breaks import Breaks
from tests.structural.test_humps_and_piles import SHARES, mixed, people, scores


def hours(rank, a, x):
    return 32 + 5 * a + 3 * x + 6 * stats.norm.ppf(rank)


def pay(rank, a, x):
    return np.exp(10.5 + 0.2 * a + 0.2 * x + 0.35 * stats.norm.ppf(rank))


def snapped(values, low, pile, high):
    return np.where((low < values) & (values < high), pile, values)


def raised(values, threshold, bonus):
    return values + bonus * (values > threshold)


def pulled(values):
    """Values close to 37.5 become it, and those a little farther off move towards it."""
    return np.interp(values, [-100, 33, 36, 39, 42, 200], [-100, 33, 37.5, 37.5, 42, 200])


def with_zeros(*row):
    return (pulled(hours(*row)) - 30).clip(0)


BROKEN = {
    "pulled to a pile": ("snaps to 37.5, rank", lambda *row: pulled(hours(*row))),
    "a standard week": ("snaps to 37.5", lambda *row: snapped(hours(*row), 36, 37.5, 39)),
    "rounded up": ("snaps to 37.5", lambda *row: snapped(hours(*row), 34, 37.5, 37.5)),
    "near zero": ("snaps to 0", lambda *row: snapped(hours(*row) - 35, -2, 0, 2)),
    "whole pay": ("snaps to 50000", lambda *row: snapped(pay(*row), 45e3, 50e3, 53e3).round()),
    "a bonus": ("skips", lambda *row: raised(hours(*row), 37, 6)),
    "a rise": ("skips", lambda *row: np.exp(raised(np.log(pay(*row)), 10.7, 0.2))),
}
FLAT = [stats.uniform(10, 10), stats.uniform(30, 10)]
UNBROKEN = {
    "groups far apart": lambda u, a, x: u + 3 * a,
    "a step in a parent": lambda u, a, x: u * (1 + 0.3 * a) + 4 * (x > 0) + 0.3 * a,
    "flat humps": lambda u, a, x: mixed(u, a, SHARES, FLAT),
}


@pytest.mark.parametrize("name", BROKEN)
def test_people_keep_their_rank_across_an_empty_range(name):
    (told, outcome), results = BROKEN[name], []
    for seed in range(3):
        facts, truth = people(outcome, seed=seed)
        model = cf.StructuralModel("a, x -> y").fit(facts)
        assert told in model.summary().table.loc["y", "mechanism"]
        results.append(scores(model, facts, truth))
    error, coverage = np.mean(results, 0)
    assert error < 0.15
    assert coverage > 0.8


@pytest.mark.parametrize("name", UNBROKEN)
def test_a_range_that_the_parents_left_empty_is_not_skipped(name):
    facts, truth = people(UNBROKEN[name])
    model = cf.StructuralModel("a, x -> y").fit(facts)
    assert "skips" not in model.summary().table.loc["y", "mechanism"]
    assert scores(model, facts, truth)[0] < 0.12


@pytest.mark.parametrize("noise", [stats.norm(), stats.t(3), stats.uniform(), stats.lognorm(1)])
def test_chance_leaves_no_empty_range(noise):
    for seed in range(100):
        assert not Breaks.of(noise.rvs(50 * (seed + 1), random_state=seed), ()).skips


def test_intervals_cover_where_there_are_zeros_as_well_as_a_pile():
    tables = [people(with_zeros, seed=seed) for seed in range(3)]
    model = cf.StructuralModel("a, x -> y")
    assert np.mean([scores(model.fit(facts), facts, truth)[1] for facts, truth in tables]) > 0.85


def test_a_rank_link_with_a_pile_holds_with_empty_cells_and_after_saving(tmp_path):
    facts, _ = people(with_zeros, 1000)
    facts["y"] = facts["y"].mask(np.arange(len(facts)) % 20 == 0)
    model = cf.StructuralModel("a, x -> y").fit(facts)
    assert "rank link" in model.summary().table.loc["y", "mechanism"]
    drawn = model.counterfactual_draws(facts[facts["a"] == 0], {"a": 1}, n=10)["y"]
    real = facts["y"][facts["a"] == 1].dropna()
    for pile in (0, 7.5):
        assert (drawn == pile).mean() == pytest.approx((real == pile).mean(), abs=0.04)
    loaded = cf.load(model.save(tmp_path / "model.safetensors"))
    assert loaded.counterfactual(facts, {"a": 1}).equals(model.counterfactual(facts, {"a": 1}))


@pytest.mark.parametrize("name", ["whole pay", "a bonus"])
def test_breaks_hold_with_empty_cells_and_after_saving(name, tmp_path):
    facts, _ = people(BROKEN[name][1], 1000)
    facts["y"] = facts["y"].mask(np.arange(len(facts)) % 20 == 0)
    model = cf.StructuralModel("a, x -> y").fit(facts)
    drawn = model.counterfactual_draws(facts, {"a": 1}, n=5)["y"]
    low, high = {"whole pay": (45_500, 49_999), "a bonus": (37.3, 42.7)}[name]
    assert not drawn.between(low, high).any()
    loaded = cf.load(model.save(tmp_path / "model.safetensors"))
    assert loaded.counterfactual(facts, {"a": 1}).equals(model.counterfactual(facts, {"a": 1}))
