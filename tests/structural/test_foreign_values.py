"""New rows that hold a value which the fitted mechanism cannot give."""

import numpy as np
import pandas as pd
import pytest

import causalfair as cf
from causalfair.structural import Hurdle, Linear, Numeric


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    a, u = rng.integers(0, 2, 4000), rng.normal(size=(4, 4000))
    years = np.round(12 + 1.5 * a + 1.8 * u[0]).astype(int)
    return pd.DataFrame(
        {
            "a": a,
            "years": years,
            "wage": np.exp(9 + 0.08 * years + 0.2 * a + 0.3 * u[1]),
            "mark": np.clip(70 + 10 * a + 15 * u[2], 0, 100),
            "gift": np.where(u[3] > 0, 5 * years, 0),
        }
    )


@pytest.fixture(scope="module")
def model(frame):
    return cf.StructuralModel("a -> years -> wage; a -> wage, mark").fit(frame)


def row(**cells):
    return pd.DataFrame([{"a": 0, "years": 12, "wage": 2e4, "mark": 70.0, "gift": 0} | cells])


@pytest.mark.parametrize("years", [40, 2])
def test_a_tied_number_beyond_its_range_moves_by_the_effect(model, years):
    asked = row(years=years)
    for result in (
        model.counterfactual(asked, {"a": 1}),
        model.counterfactual_draws(asked, {"a": 1}, n=21),
    ):
        assert result["years"].dtype == asked["years"].dtype
        assert result["years"].median() - years in (1, 2)
        assert result["wage"].median() == pytest.approx(2e4 * np.exp(0.2 + 0.08 * 1.5), rel=0.1)
    assert model.extrapolated(asked, {"a": 1}).all()


def test_a_tied_number_in_a_wide_gap_is_not_moved_to_its_edge(frame):
    with_outlier = pd.concat([frame, row(years=100)])
    model = cf.StructuralModel("a -> years", mechanisms={"years": Linear()}).fit(with_outlier)
    assert model.counterfactual(row(years=40), {"a": 1})["years"].item() in (41, 42)


def test_a_count_below_its_range_keeps_its_sign(model):
    assert model.counterfactual(row(a=1, years=0), {"a": 0})["years"].item() == 0


@pytest.mark.parametrize("wage", [-5.0, 0.0])
def test_a_value_past_the_end_of_a_log_stays(model, wage):
    assert model.counterfactual(row(wage=wage), {"a": 1})["wage"].item() == wage


def test_a_value_past_a_cap_is_not_capped(model):
    result = model.counterfactual(pd.concat([row(mark=130.0), row(mark=98.0)]), {"a": 1})
    assert result["mark"].tolist() == [pytest.approx(140, abs=2), 100]


def test_an_amount_beyond_its_range_moves_by_the_effect(frame):
    declared = {"gift": Hurdle(Numeric(link="linear"))}
    model = cf.StructuralModel("a -> gift", mechanisms=declared).fit(frame)
    result = model.counterfactual(pd.concat([row(gift=200), row(gift=0)]), {"a": 1})
    assert result["gift"].tolist() == [pytest.approx(207.5, abs=2), 0]


def test_few_rows_give_no_licence_to_stretch_a_far_value():
    rng = np.random.default_rng(0)
    a = np.arange(60) % 2
    frame = pd.DataFrame({"a": a, "y": np.exp(rng.normal(0, 0.2 + 0.8 * a))})
    far = pd.DataFrame({"a": [0], "y": [3.5]})
    moved = cf.StructuralModel("a -> y").fit(frame).counterfactual(far, {"a": 1})["y"]
    assert 3.5 < moved.item() < 5 * frame["y"].max()


@pytest.mark.parametrize("seed", range(3))
def test_a_stray_past_a_cap_is_not_stretched_by_a_shape_that_no_rows_show(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 2, 1500)
    pay = np.exp(0.35 * a + rng.standard_t(2, 1500).clip(-6, 6) / 2)
    pay = pay.clip(max=np.quantile(pay, 0.75))
    pay[np.flatnonzero(pay == pay.max())[:8]] = 20
    model = cf.StructuralModel("a -> pay").fit(pd.DataFrame({"a": a, "pay": pay}))
    drawn = model.counterfactual_draws(pd.DataFrame({"a": [0], "pay": [20.0]}), {"a": 1}, n=200)
    assert drawn["pay"].to_numpy() == pytest.approx(20 * np.exp(0.35), rel=0.2)
