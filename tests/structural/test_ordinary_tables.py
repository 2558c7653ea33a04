"""What ordinary tables hold: humps, jumps, skewed parents, small differences and rare groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import causalfair as cf


def people(equations, rows, seed=0, share=0.5):
    """Return people, and the same people in the other group."""
    rng = np.random.default_rng(seed)
    a, noise = (rng.random(rows) < share).astype(int), rng.normal(size=(4, rows))
    return [pd.DataFrame({"a": group, **equations(group, noise)}) for group in (a, 1 - a)]


def covered(model, facts, truth, column="y"):
    ends = model.counterfactual_intervals(facts, {"a": 1 - facts["a"]}, n=100)[column]
    return truth[column].between(ends["low"], ends["high"]).mean()


def hours(a, u):
    grid = np.linspace(0, 70, 7001)
    part, full = stats.norm(19, 4).cdf(grid), stats.norm(41, 3).cdf(grid)
    by_group = [
        np.interp(stats.norm.cdf(u[0]), (1 - p) * part + p * full, grid) for p in (0.55, 0.85)
    ]
    return {"y": np.where(a, by_group[1], by_group[0])}


@pytest.mark.parametrize("digits", [0, 6])
def test_people_cross_between_part_time_and_full_time(digits):
    facts, truth = (frame.round(digits) for frame in people(hours, 3000))
    model, women = cf.StructuralModel("a -> y").fit(facts), facts[facts["a"] == 0]
    moved = model.counterfactual(women, {"a": 1})["y"]
    assert (moved - women["y"]).mean() == pytest.approx(6.6, abs=0.7)
    assert (moved - truth["y"]).abs().mean() < 0.6
    assert covered(model, facts.head(300), truth.head(300)) > 0.75


SLIGHT = {
    "spread": lambda a, u: {"y": a + (1 + 0.12 * a) * u[0]},
    "shape": lambda a, u: {"y": stats.gamma(2 + a).ppf(stats.norm.cdf(u[0]))},
}


@pytest.mark.parametrize("name", SLIGHT)
def test_intervals_cover_a_difference_that_is_too_slight_to_be_chosen(name):
    shares = []
    for seed in range(12):
        facts, truth = people(SLIGHT[name], 1000, seed)
        model = cf.StructuralModel("a -> y").fit(facts)
        shares.append(covered(model, facts.head(100), truth.head(100)))
    assert 0.8 < np.mean(shares) < 0.98


@pytest.mark.filterwarnings("ignore:The recovered noise")
@pytest.mark.parametrize("seed", range(2))
def test_a_square_with_folded_noise_gets_answers_of_its_own_order(seed):
    def equations(a, u):
        return {"x": a + u[0], "y": (a + u[0] + u[1]) ** 2 * np.abs(u[2]) / 2, "z": u[1]}

    facts, truth = people(equations, 1000, seed)
    model = cf.StructuralModel("a -> x; x, z -> y").fit(facts)
    draws = model.counterfactual_draws(facts, {"a": 1 - facts["a"]}, n=20)["y"]
    assert draws.max() < 20 * facts["y"].max()
    moved = model.counterfactual(facts, {"a": 1 - facts["a"]})["y"]
    assert (moved - truth["y"]).abs().mean() < 0.5 * (facts["y"] - truth["y"]).abs().mean()


def test_a_product_that_a_curve_can_mimic_is_found():
    for seed in range(4):
        x, wobble, noise = np.random.default_rng(seed).normal(size=(3, 1000))
        z = np.tanh(2 * x) + wobble / 10
        frame = pd.DataFrame({"x": x, "z": z, "y": x * z / 2 + noise / 2})
        model, rows = cf.StructuralModel("x, z -> y").fit(frame), frame.head(100)
        change = model.counterfactual(rows, {"z": -rows["z"]})["y"] - rows["y"]
        assert (change + rows["x"] * rows["z"]).abs().mean() < 0.3  # a curve errs by 0.7


def test_a_skewed_parent_acts_on_its_log_scale():
    rng = np.random.default_rng(0)
    income = np.exp(rng.normal(10.5, 0.8, 2000))
    frame = pd.DataFrame(
        {"income": income, "ok": rng.random(2000) < expit(1.5 * np.log(income / 3e4))}
    )
    model = cf.StructuralModel("income -> ok").fit(frame)
    drawn = model.counterfactual_draws(frame, {"income": 1600.0}, n=20)["ok"]
    assert drawn.mean() == pytest.approx(expit(1.5 * np.log(1600 / 3e4)), abs=0.012)


def test_a_jump_is_not_smoothed():
    def equations(a, u):
        return {"x": a + u[0], "y": (a + u[0]) / 2 + 2.0 * (a + u[0] > 0.7) + u[1]}

    facts, truth = people(equations, 2000)
    model = cf.StructuralModel("a -> x -> y").fit(facts)
    assert (model.counterfactual(facts, {"x": truth["x"]})["y"] - truth["y"]).abs().mean() < 0.08


@pytest.mark.parametrize("kind", ["label", "count"])
def test_two_thresholds_that_must_both_be_passed(kind):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 3000))
    both = (x > 0) & (z > -0.3)
    y = rng.random(3000) < 0.1 + 0.8 * both if kind == "label" else rng.poisson(1 + 4 * both)
    frame = pd.DataFrame({"x": x, "z": z, "y": y})
    model, low, high = cf.StructuralModel("x, z -> y").fit(frame), y[~both].mean(), y[both].mean()
    for at, expected in [((0.15, -0.15), high), ((-0.15, 1), low), ((1, -0.45), low)]:
        drawn = model.counterfactual_draws(frame.head(500), dict(zip("xz", at, strict=True)), n=20)
        assert drawn["y"].mean() == pytest.approx(expected, abs=0.15 * (high - low))


def test_a_plain_probit_passes_its_checks():
    for seed in range(10):
        facts, _ = people(lambda a, u: {"x": u[0], "y": a + 2 * u[0] + u[1] > 0}, 2000, seed)
        assert not cf.StructuralModel("a, x -> y").fit(facts).summary().suspect


def test_a_top_code_with_a_few_values_past_it_is_a_cap():
    facts, truth = people(lambda a, u: {"y": np.minimum(50 + 10 * a + 10 * u[0], 62.5)}, 1000)
    facts.loc[:1, "y"] = [70.0, 80.0]
    model = cf.StructuralModel("a -> y").fit(facts)
    assert model.summary().table.loc["y", "mechanism"] == "capped number"
    moved = model.counterfactual(facts, {"a": 1})["y"]
    women = (facts["a"] == 0) & (facts["y"] <= 62.5)
    assert moved[women].max() == 62.5
    assert (moved - truth["y"])[women].abs().mean() < 1


def test_a_group_seen_only_at_one_end_is_extrapolated_with_doubt():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 10, 2000), rng.normal(size=2000)
    a = (x < 1) & (rng.random(2000) < 0.3)
    frame = pd.DataFrame({"x": x, "a": a, "y": np.where(a, 1, x) + noise})
    model, rows = cf.StructuralModel("x, a -> y").fit(frame), frame[~a].head(200)
    ends, marked = (
        ask(rows, {"a": True}) for ask in (model.counterfactual_intervals, model.extrapolated)
    )
    assert ends.attrs["extrapolated"] == rows.index[marked].tolist()
    assert marked[rows["x"] > 5].all()
    assert marked[rows["x"] < 1].mean() < 0.5
    width = ends["y", "high"] - ends["y", "low"]
    assert width[rows["x"] > 8].min() > 5 * width[rows["x"] < 1].median()
    assert not model.extrapolated(rows, {"x": 5.0}).any()
    assert model.extrapolated(rows, {"x": 11.0}).all()


def test_a_jump_is_found_beside_a_bend():
    def equations(a, u):
        x = a + u[0]
        return {"x": x, "y": 2 * np.tanh(2 * x) - 2 * np.maximum(x, 0) - (x > 0.5) + u[1] / 2}

    facts, _ = people(equations, 2000)
    model, row = cf.StructuralModel("x -> y").fit(facts), facts.head(1)
    below, above = (model.counterfactual(row, {"x": x})["y"].item() for x in (0.47, 0.53))
    assert above - below == pytest.approx(-1, abs=0.2)


def test_a_number_that_is_often_zero_keeps_its_rank():
    def equations(a, u):
        above = stats.norm.sf(u[0]) / np.where(a, 0.7, 0.3)
        return {"y": np.where(above < 1, np.exp(5 + stats.norm.isf(above.clip(0, 0.999)) / 2), 0)}

    facts, truth = people(equations, 2000)
    model = cf.StructuralModel("a -> y").fit(facts)
    assert model.summary().table.loc["y", "mechanism"].startswith("zero or")
    moved, paid = model.counterfactual(facts, {"a": 1 - facts["a"]})["y"], facts["y"] > 0
    assert (moved - truth["y"])[paid].abs().mean() < 0.15 * (facts - truth)["y"][paid].abs().mean()


def test_a_small_group_shows_that_all_its_slopes_are_flatter():
    def equations(a, u):
        x = np.random.default_rng(1).normal(size=(12, len(a)))
        return {f"x{at}": x[at] for at in range(12)} | {"y": x.sum(0) * (2 - a) / 4 + u[0]}

    facts, truth = people(equations, 2000, share=0.04)
    model = cf.StructuralModel([(name, "y") for name in facts.columns[:-1]]).fit(facts)
    moved = model.counterfactual(facts, {"a": 1 - facts["a"]})["y"]
    assert (moved - truth["y"]).abs().mean() < 0.2  # twelve slopes of its own would err by 0.3


def test_a_group_may_stay_level_where_it_has_no_rows():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 5, (2, 2000))
    a = (x + z < 3) & (rng.random(2000) < 0.8)
    frame = pd.DataFrame({"x": x, "z": z, "a": a, "y": x + z + rng.normal(size=2000)})
    rows = frame[x + z > 8]
    model = cf.StructuralModel("x, z, a -> y").fit(frame)
    assert (model.counterfactual(rows, {"a": True})["y"] - rows["y"]).abs().mean() < 0.3
    level = rows["y"] - (rows["x"] + rows["z"] - 3)
    assert (model.counterfactual_intervals(rows, {"a": True})["y", "low"] < level).mean() > 0.9


def test_a_label_modifies_the_joint_effect_of_two_others():
    facts, truth = people(
        lambda a, u: {"b": u[0] > 0, "c": u[1] > 0, "y": 3 * a * (u[0] > 0) * (u[1] > 0) + u[2]},
        2000,
    )
    model = cf.StructuralModel("a, b, c -> y").fit(facts)
    assert (
        model.counterfactual(facts, {"a": 1 - facts["a"]})["y"] - truth["y"]
    ).abs().mean() < 0.15


def test_ordered_labels_share_a_trend():
    rng = np.random.default_rng(0)
    errors = {"ordered": 0.0, "label": 0.0}
    for _ in range(3):
        grade = rng.integers(0, 20, 400)
        frame = pd.DataFrame({"grade": grade.astype(str), "y": grade / 10 + rng.normal(size=400)})
        for kind, order in zip(errors, [{"grade": np.arange(20).astype(str)}, {}], strict=True):
            model = cf.StructuralModel("grade -> y", ordered=order, kinds={"grade": "label"})
            change = model.fit(frame).counterfactual(frame, {"grade": "0"})["y"] - frame["y"]
            errors[kind] += (change + grade / 10).abs().mean()
    assert errors["ordered"] < errors["label"] / 2


def test_a_slight_difference_in_spread_is_believed_where_other_columns_have_one():
    def widening(others):
        rng = np.random.default_rng(0)
        a, noise = np.arange(400) % 2, stats.zscore(rng.normal(size=(200, 2, 9))).reshape(400, 9)
        frame = pd.DataFrame(noise * np.exp(np.outer(a, [0.14, *[others] * 8]))).add_prefix("y")
        model = cf.StructuralModel([("a", name) for name in frame]).fit(frame.assign(a=a))
        rows = frame.assign(a=a)[a == 0]
        return np.log(model.counterfactual(rows, {"a": 1})["y0"].std() / rows["y0"].std())

    assert widening(others=0.0) < 0.02
    assert 0.07 < widening(others=0.25) < 0.14


def test_labels_get_probabilities():
    facts, _ = people(lambda a, u: {"y": np.where(a + u[0] > 0.5, "yes", "no")}, 4000)
    refused = facts[(facts["a"] == 0) & (facts["y"] == "no")].head(50)
    chances = (
        cf.StructuralModel("a -> y").fit(facts).counterfactual_probabilities(refused, {"a": 1})
    )
    assert chances["y"].sum(axis=1).to_numpy() == pytest.approx(1)
    assert chances["y", "yes"].mean() == pytest.approx(1 - 0.3085 / 0.6915, abs=0.04)


@pytest.mark.parametrize(
    ("graph", "assumption"),
    [("z -> x -> y", "'z' as an instrument"), ("x -> m -> y", "front door")],
)
def test_a_confounded_effect_that_the_graph_reveals_says_what_it_rests_on(
    graph, assumption, recwarn
):
    hidden, z, *u = np.random.default_rng(0).normal(size=(5, 2000))
    x = z + hidden + u[0]
    frame = pd.DataFrame({"z": z, "x": x, "m": x + u[1], "y": x + u[1] + 2 * hidden + u[2]})
    model = cf.StructuralModel(f"{graph}; x <-> y").fit(frame)
    change = model.counterfactual(frame.head(200), {"x": frame["x"].head(200) + 1}) - frame
    assert change["y"].mean() == pytest.approx(1, abs=0.15)  # a regression gives 1.67
    assert assumption in " ".join(model.summary().notes)
    assert "arbitrary" not in repr(model)
    assert not recwarn


def test_the_summary_tests_the_graph_and_a_file_keeps_the_verdict(tmp_path):
    facts, _ = people(lambda a, u: {"x": a + u[0], "y": a + u[0] + u[1]}, 500)
    model = cf.StructuralModel("a -> x, y").fit(facts)
    assert "The data refute the graph" in model.summary().notes[1]
    assert cf.load(model.save(tmp_path / "m.safetensors")).summary().notes == model.summary().notes


def test_a_product_whose_sign_turns_with_the_group_is_found():
    rng = np.random.default_rng(0)
    group, (dose, weight, noise) = rng.integers(2, size=1500), rng.normal(size=(3, 1500))
    change = 1 - dose * weight
    frame = pd.DataFrame({"group": group, "dose": dose, "weight": weight})
    frame["y"] = (group - 0.5) * change + dose + noise
    model = cf.StructuralModel("group, dose, weight -> y").fit(frame)
    moved = model.counterfactual(frame, {"group": 1})
    assert np.abs(moved["y"] - frame["y"] - change)[group == 0].mean() < 0.2


def test_grades_may_spread_more_in_one_group():
    def equations(a, u):
        merit = np.where(a, 2, 1) * stats.logistic.ppf(stats.norm.cdf(u[0]))
        return {"y": np.array(list("EDCBA"))[np.digitize(merit, [-2, -0.7, 0.7, 2])]}

    facts, _ = people(equations, 3000)
    model = cf.StructuralModel("a -> y", ordered={"y": list("EDCBA")}).fit(facts)
    made = model.counterfactual_draws(facts[facts["a"] == 0], {"a": 1}, n=5)["y"]
    # With one spread the share would stay at 2 σ(−2) = 0.24.
    assert made.isin(["A", "E"]).mean() == pytest.approx(2 * expit(-1), abs=0.04)


def test_two_humps_are_found_among_many_parents():
    rng = np.random.default_rng(0)
    for _ in range(3):
        frame = pd.DataFrame(rng.normal(size=(2000, 5))).add_prefix("x")
        full = rng.random(2000) < expit(frame.sum(axis=1) / 2)
        frame["y"] = np.where(full, rng.normal(40, 5, 2000), rng.normal(19, 5, 2000)).round()
        model = cf.StructuralModel([(name, "y") for name in frame.columns[:-1]]).fit(frame)
        assert model.summary().table.loc["y", "mechanism"] == "number with two humps"


def test_a_value_just_past_a_short_tail_is_not_sent_far_along_a_long_one():
    def equations(a, u):
        share = stats.norm.cdf(u[0])
        return {"y": np.where(a, stats.t(3).ppf(share), 4 * share - 2)}

    facts, _ = people(equations, 3000)
    model = cf.StructuralModel("a -> y").fit(facts)
    moved = model.counterfactual(pd.DataFrame({"a": 0, "y": [1.9, 2.1, 2.5, 3.0]}), {"a": 1})["y"]
    assert moved.is_monotonic_increasing
    assert moved.max() < 1.5 * facts["y"].abs().max()
