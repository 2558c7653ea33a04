"""Columns with humps or piles, against counterfactuals that are read off the true quantiles."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causalfair as cf
from causalfair.structural import Hurdle, Numeric

GRID = np.linspace(-20, 90, 11_001)


def mixed(rank, group, shares, parts):
    """Return each rank's value, in a mixture of `parts` whose `shares` differ by group."""
    cdfs = np.array(shares) @ [part.cdf(GRID) for part in parts]
    return np.where(group, np.interp(rank, cdfs[1], GRID), np.interp(rank, cdfs[0], GRID))


def people(outcome, rows=2000, seed=0):
    """Return a table, and each row's outcome in the other group."""
    rng = np.random.default_rng(seed)
    a, x, rank = rng.integers(0, 2, rows), rng.normal(size=rows), rng.random(rows)
    return pd.DataFrame({"a": a, "x": x, "y": outcome(rank, a, x)}), outcome(rank, 1 - a, x)


def scores(model, facts, truth):
    """Return the error as a share of that of changing nothing, and the intervals' coverage."""
    facts, truth, do = facts.head(300), truth[:300], {"a": 1 - facts["a"].head(300)}
    error = (model.counterfactual(facts, do)["y"] - truth).abs().mean()
    ends = model.counterfactual_intervals(facts, do, n=60)["y"]
    inside = (ends["low"] <= truth) & (truth <= ends["high"])
    return error / (facts["y"] - truth).abs().mean(), inside.mean()


SHARES = [[0.6, 0.4], [0.3, 0.7]]
TWO = [stats.norm(19, 3), stats.norm(41, 3)]
THREE = [stats.norm(10, 2), stats.norm(22, 2), stats.norm(40, 3)]
HUMPED = {
    "hidden by a parent": lambda u, a, x: mixed(u, a, SHARES, TWO) + 8 * x,
    "stretched in a group": lambda u, a, x: mixed(u, a, [SHARES[0]] * 2, TWO) * (1 + a) - 45 * a,
    "multiplied": lambda u, a, x: np.exp(mixed(u, a, SHARES, TWO) / 15 + 0.4 * x),
    "skewed": lambda u, a, x: mixed(u, a, SHARES, [stats.gamma(2, 0, 2), stats.gamma(2, 20, 2)]),
    "three": lambda u, a, x: mixed(u, a, [[0.4, 0.3, 0.3], [0.15, 0.3, 0.55]], THREE) + 5 * x,
}


@pytest.mark.parametrize("name", HUMPED)
def test_people_keep_their_rank_among_humps(name):
    results = []
    for seed in range(2):
        facts, truth = people(HUMPED[name], seed=seed)
        results.append(scores(cf.StructuralModel("a, x -> y").fit(facts), facts, truth))
    error, coverage = np.mean(results, 0)
    assert error < 0.2
    assert coverage > 0.75


@pytest.mark.parametrize(("name", "count"), [("hidden by a parent", "two"), ("three", "three")])
@pytest.mark.parametrize("seed", range(20, 23))
def test_a_group_that_changes_the_shares_of_humps_does_not_change_their_count(name, count, seed):
    model = cf.StructuralModel("a, x -> y").fit(people(HUMPED[name], seed=seed)[0])
    assert model.summary().table.loc["y", "mechanism"] == f"number with {count} humps"


def test_flat_humps_get_a_shape_though_unlike_shares_hide_them_from_the_residuals():
    flat, results = [stats.uniform(10, 10), stats.uniform(30, 10)], []
    for seed in range(3):
        facts, truth = people(
            lambda u, a, x: mixed(u, a, [[0.5, 0.5], [0.1, 0.9]], flat), seed=seed
        )
        model = cf.StructuralModel("a, x -> y").fit(facts)
        assert "shape" in model.summary().table.loc["y", "terms"]
        results.append(scores(model, facts, truth))
    error, coverage = np.mean(results, 0)
    assert error < 0.08
    assert coverage > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_log_is_not_chosen_for_making_skewed_humps_look_normal(seed):
    model = cf.StructuralModel("a, x -> y").fit(people(HUMPED["skewed"], seed=seed)[0])
    assert model.summary().table.loc["y", "mechanism"].endswith("humps")


def test_a_declared_number_gets_no_humps():
    facts, _ = people(HUMPED["hidden by a parent"], 600)
    model = cf.StructuralModel("a, x -> y", mechanisms={"y": Numeric()}).fit(facts)
    assert model.summary().table.loc["y", "mechanism"] == "number"


def contracted(rank, a, x, pile=37.5):
    """Hours that vary with x, but for those on a standard contract: 30% or 60%, by group."""
    share, others = 0.3 + 0.3 * a, stats.norm(30 + 3 * x, 7)
    start = (1 - share) * others.cdf(pile)
    within = np.where(rank < start, rank, rank - share) / (1 - share)
    return np.where((start <= rank) & (rank < start + share), pile, others.ppf(within.clip(0, 1)))


def test_people_join_and_leave_a_pile_among_other_values(tmp_path):
    facts, truth = people(contracted)
    model = cf.StructuralModel("a, x -> y").fit(facts)
    assert model.summary().table.loc["y", "mechanism"] == "37.5 or number"
    assert scores(model, facts, truth)[1] > 0.85
    # The best that can be done for someone on the pile is to take its middle rank.
    share, below = 0.3 + 0.3 * facts["a"], stats.norm(30 + 3 * facts["x"], 7).cdf(37.5)
    middle = contracted((1 - share) * below + share / 2, 1 - facts["a"], facts["x"])
    best = np.where(facts["y"] == 37.5, middle, truth)
    guessed = model.counterfactual(facts, {"a": 1 - facts["a"]})["y"]
    assert (guessed - best).abs().mean() < 0.8  # two standard errors of the gap in mean hours
    effect = model.effect(facts, cause={"a": (0, 1)}, outcome={"y": 37.5})
    assert effect.value == pytest.approx(0.3, abs=0.05)
    model.save(tmp_path / "hours.safetensors")
    moved = cf.load(tmp_path / "hours.safetensors").counterfactual(facts, {"a": 1})
    assert moved.equals(model.counterfactual(facts, {"a": 1}))


def test_a_pile_of_zeros_and_one_of_full_weeks_both_take_the_other_groups_size():
    def hours(rank, a, x):
        idle = 0.3 - 0.2 * a
        worked = contracted(((rank - idle) / (1 - idle)).clip(0), a, x, 40).round().clip(1)
        return np.where(rank < idle, 0, worked)

    facts, _ = people(hours)
    facts["y"] = facts["y"].mask(np.arange(len(facts)) % 20 == 0)
    model = cf.StructuralModel("a, x -> y").fit(facts)
    drawn = model.counterfactual_draws(facts[facts["a"] == 0], {"a": 1}, n=10)["y"]
    real = facts["y"][facts["a"] == 1].dropna()
    for pile in (0, 40):
        assert (drawn == pile).mean() == pytest.approx((real == pile).mean(), abs=0.03)
    assert (drawn == drawn.round()).all()


@pytest.mark.parametrize("pile", [0, 37.5])
def test_the_unit_has_no_say_in_how_a_pile_is_fitted(pile):
    facts, _ = people(lambda u, a, x: contracted(u, a, x) - 37.5 + pile, 600)
    answers = []
    for unit in (2.0**-14, 2.0**14):
        scaled = facts.assign(y=facts["y"] * unit)
        model = cf.StructuralModel("a, x -> y").fit(scaled)
        answers.append(model.counterfactual(scaled, {"a": 1})["y"].to_numpy() / unit)
    assert answers[0] == pytest.approx(answers[1], abs=1e-3)


@pytest.mark.parametrize("piles", [(), (0, 37.5)])
def test_a_hurdle_with_two_noises_has_one_pile(piles):
    model = cf.StructuralModel("a, x -> y", mechanisms={"y": Hurdle(piles=piles)})
    with pytest.raises(cf.CausalFairError, match="one value in `piles`"):
        model.fit(people(contracted, 200)[0])
