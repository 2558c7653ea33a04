"""Groups that lie apart from the others, and groups that are alike."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import causalfair as cf

GRAPH = "x, z, treated -> y"


def few_treated(share, seed, rows=3000):
    """Return a table whose few treated are low in x, and the effect of treatment on each row.

    The treated have only a `share` of the others' effects. One row in eight has wild noise.
    """
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    treated = rng.random(rows) < expit(-6 - 2.8 * x)
    level = x + z / 2
    effect = 0.5 + (share - 1) * (level - level[treated].mean())
    noise *= np.where(rng.random(rows) < 1 / 8, 2.5, 0.5)
    frame = pd.DataFrame({"x": x, "z": z, "treated": treated, "y": level + noise})
    return frame.assign(y=frame["y"] + treated * effect), effect


def effect_error(model, frame, effect):
    on, off = (model.counterfactual(frame, {"treated": value})["y"] for value in (True, False))
    return np.abs(on - off - effect).mean()


@pytest.mark.parametrize("share", [0.0, 1.0, 1.6])
def test_a_group_apart_follows_the_others_as_far_as_its_rows_do(share):
    # To follow the others, or to stay level, would err by 1.2 or more in some of these.
    for seed in range(3):
        frame, effect = few_treated(share, seed)
        assert effect_error(cf.StructuralModel(GRAPH).fit(frame), frame, effect) < 0.5


def with_noise_of_their_own():
    frame, _ = few_treated(1.0, seed=0)
    own = np.random.default_rng(1).exponential(size=len(frame))
    return frame.assign(y=frame["y"].mask(frame["treated"], own))


@pytest.mark.parametrize("flipped", [False, True])
def test_a_group_apart_may_have_an_equation_of_its_own(flipped):
    frame = with_noise_of_their_own()
    frame["treated"] ^= flipped
    model = cf.StructuralModel(GRAPH).fit(frame)
    assert "effects differ by: treated" in model.summary().table.loc["y", "terms"]
    moved = model.counterfactual(frame[frame["x"] > 1], {"treated": not flipped})["y"]
    assert moved.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([0.29, 0.69, 1.39], abs=0.3)


def test_a_file_keeps_a_groups_own_equation(tmp_path):
    frame = with_noise_of_their_own()
    model, rows = cf.StructuralModel(GRAPH).fit(frame), frame.head(50)
    loaded = cf.load(model.save(tmp_path / "model.safetensors"))
    pd.testing.assert_frame_equal(
        *(each.counterfactual_draws(rows, {"treated": True}, n=3) for each in (loaded, model))
    )


def test_an_effect_on_people_unlike_the_treated_has_a_wide_interval():
    frame, effect = few_treated(0.5, seed=0)
    model = cf.StructuralModel(GRAPH).fit(frame)
    widths = []
    for rows in (frame["treated"], frame["x"] > 1.5):
        found = model.effect(frame[rows], {"treated": (False, True)}, "y")
        assert found.low < effect[rows].mean() < found.high
        widths.append(found.high - found.low)
    assert widths[1] > 3 * widths[0]


def among_five_labels(frame):
    """Return the table with the untreated in four groups, each a little above the last."""
    codes = np.random.default_rng(0).integers(4, size=len(frame))
    labels = np.where(frame["treated"], "few", np.array(list("abcd"))[codes])
    return frame.assign(treated=labels, y=frame["y"] + 0.4 * codes * ~frame["treated"])


@pytest.mark.parametrize("ordered", [{}, {"treated": ["a", "b", "few", "c", "d"]}])
def test_groups_that_agree_do_not_vouch_for_one_that_lies_apart(ordered):
    errors = []
    for seed in range(4):
        frame, effect = few_treated(0.5, seed)
        frame = among_five_labels(frame)
        model = cf.StructuralModel(GRAPH, ordered=ordered).fit(frame)
        found, usual = (
            model.effect(frame.head(500), {"treated": ("a", label)}, "y") for label in ("few", "b")
        )
        truth = effect[:500].mean()
        assert found.low < truth < found.high
        # No row shows the few at a high x, while the others all have rows there.
        assert found.high - found.low > 3 * (usual.high - usual.low)
        errors.append(abs(found.value - truth))
    assert np.mean(errors) < 0.3  # to follow the others would err by 1


def test_one_label_among_five_may_have_an_equation_of_its_own(tmp_path):
    frame = among_five_labels(with_noise_of_their_own())
    model = cf.load(cf.StructuralModel(GRAPH).fit(frame).save(tmp_path / "model.safetensors"))
    moved = model.counterfactual(frame[frame["x"] > 1], {"treated": "few"})["y"]
    assert moved.quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([0.29, 0.69, 1.39], abs=0.3)


def test_the_interval_holds_the_mean_effect_on_lalondes_few_treated(real_data):
    table = pd.read_csv(real_data / "lalonde" / "cps_0.csv")
    frame = table.drop(columns=["y0", "y1", "ite"])
    model = cf.StructuralModel([(name, "y") for name in frame if name != "y"]).fit(frame)
    found = model.effect(frame.sample(2000, random_state=0), {"t": (0, 1)}, "y")
    assert found.low < table["ite"].mean() < found.high
    assert found.value < 0


def five_groups(seed, rows=1000, columns=8):
    """Return people and their truth in group a. Only y0 has a spread that differs by group."""
    rng = np.random.default_rng(seed)
    group, noise = rng.integers(5, size=rows), rng.normal(size=(rows, columns))
    burden = np.array([0, 1, 0.2, 0.9, 0.5])
    levels = np.outer(burden, np.ones(columns))
    spreads = np.exp(np.outer(burden, [0.4, *[0] * (columns - 1)]))
    return [
        pd.DataFrame(levels[codes] + spreads[codes] * noise)
        .add_prefix("y")
        .assign(group=np.array(list("abcde"))[codes])
        for codes in (group, 0 * group)
    ]


def test_groups_that_fare_alike_share_what_is_known_of_their_spreads(tmp_path):
    errors = {True: [], False: []}
    for seed in range(6):
        facts, truth = five_groups(seed)
        for shared, names in ((True, facts.columns[:-1]), (False, ["y0"])):
            model = cf.StructuralModel([("group", name) for name in names]).fit(facts)
            model = cf.load(model.save(tmp_path / f"{seed}-{shared}.safetensors"))
            miss = model.counterfactual(facts, {"group": "a"})["y0"] - truth["y0"]
            errors[shared].append(miss.groupby(facts["group"]).std().mean())
    assert np.mean(errors[True]) < 0.8 * np.mean(errors[False])


def test_each_groups_level_is_its_own_whichever_groups_are_alike():
    facts, _ = five_groups(0, rows=4000)
    facts["y1"] += (facts["group"] == "c") * 0.6  # unlike what the other columns say of c
    model = cf.StructuralModel([("group", name) for name in facts.columns[:-1]]).fit(facts)
    change = (model.counterfactual(facts, {"group": "a"})["y1"] - facts["y1"]).groupby(facts.group)
    means = facts["y1"].groupby(facts["group"]).mean()
    assert change.mean().tolist() == pytest.approx((means["a"] - means).tolist(), abs=0.02)
