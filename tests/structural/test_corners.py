"""Rules with thresholds in several parents, for every kind of outcome."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import causalfair as cf

RULES = {
    "a threshold in one group": lambda a, x, z: -1 + 3 * a * (x > 0.5),
    "two thresholds at once": lambda a, x, z: -2 + 4 * (x > 0.3) * (z < 0.4) + a,
    "one threshold or the other": lambda a, x, z: -2 + 4 * ((x > 0) ^ (z > 0)) + a,
    "two thresholds in one group": lambda a, x, z: -1 + 3 * a * (x > 0) * (z > 0),
}


def causes(seed, rows=2500):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, rows))
    return pd.DataFrame({"a": rng.integers(0, 2, rows), "x": x, "z": z}), rng


def drawn_in_other_group(frame):
    """Return 300 draws of y for each of 200 rows whose own y is unknown."""
    model, some = cf.StructuralModel("a, x, z -> y").fit(frame), frame.head(200).assign(y=np.nan)
    draws = model.counterfactual_draws(some, {"a": 1 - some["a"]}, n=300)
    return draws["y"].to_numpy().reshape(300, 200)


@pytest.mark.parametrize("labels", [2, 4])
@pytest.mark.parametrize("name", RULES)
def test_a_labels_probability_follows_a_sharp_rule(name, labels):
    def chances(a):
        log_odds = RULES[name](a, frame["x"], frame["z"]).to_numpy()
        return softmax(np.outer(log_odds, [1, 0, -0.5, 0][:labels]), 1)

    frame, rng = causes(0)
    codes = (chances(frame["a"]).cumsum(1) < rng.random((len(frame), 1))).sum(1)
    drawn = drawn_in_other_group(frame.assign(y=np.array(list("pqrs"))[codes]))
    assert np.abs((drawn == "p").mean(0) - chances(1 - frame["a"])[:200, 0]).mean() < 0.04


@pytest.mark.parametrize("name", RULES)
def test_a_counts_mean_follows_a_sharp_rule(name):
    def mean(a):
        return 1 + 6 * expit(RULES[name](a, frame["x"], frame["z"]).to_numpy())

    frame, rng = causes(0)
    drawn = drawn_in_other_group(frame.assign(y=rng.poisson(mean(frame["a"]))))
    assert np.abs(drawn.mean(0) - mean(1 - frame["a"])[:200]).mean() < 0.25


def test_no_corner_is_found_in_a_smooth_product():
    found = 0
    for seed in range(8):
        frame, rng = causes(seed, 1500)
        y = frame["x"] * (frame["z"] + frame["a"]) + rng.normal(size=len(frame))
        model = cf.StructuralModel("a, x, z -> y").fit(frame.assign(y=y))
        line = pd.DataFrame({"a": 1, "x": np.linspace(-1.5, 1.5, 61), "z": 1.0, "y": 0.0})
        moved = model.counterfactual(line, {"a": 0, "z": -1.0})["y"]
        found += moved.diff().diff().abs().max() > 0.05
    assert found == 0


def test_a_spread_may_bend_differently_in_each_group():
    frame, rng = causes(0)
    noise = rng.normal(size=len(frame))
    y, truth = (noise * (0.2 + np.abs(frame["x"] - a)) for a in (frame["a"], 1 - frame["a"]))
    model = cf.StructuralModel("a, x -> y").fit(facts := frame.assign(y=y))
    moved = model.counterfactual(facts, {"a": 1 - frame["a"]})["y"]
    assert (moved - truth).abs().mean() < 0.35 * (y - truth).abs().mean()


def test_a_networks_intervals_cover():
    shares = []
    for seed in range(3):
        frame, rng = causes(seed, 2000)
        noise = 0.3 * rng.normal(size=len(frame))
        y, truth = (np.sin(3 * frame["x"] + 1.5 * a) + noise for a in (frame["a"], 1 - frame["a"]))
        model = cf.StructuralModel("a, x, z -> y").fit(facts := frame.assign(y=y))
        assert "network" in model.summary().table.loc["y", "terms"]
        some = facts.head(200)
        ends = model.counterfactual_intervals(some, {"a": 1 - some["a"]}, n=100)["y"]
        shares.append(truth.head(200).between(ends["low"], ends["high"]).mean())
    assert 0.78 < np.mean(shares) < 0.98
