"""Each distribution must agree with itself: its density, its quantiles and its abduction."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from causalfair.scm.normal import normal_log_mass
from causalfair.structural import Humps, Hurdle, Nominal, Numeric, Ordered
from causalfair.structural.mechanisms import shapes
from causalfair.structural.mechanisms.links import Log, Logit, Ranks, Smooth, Steps


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


SMOOTH = {
    "linear": Numeric(fitted=Smooth(centre=3.0, spread=2.0)),
    "log": Numeric(fitted=Log(bottom=1.0, nearest=0.1, spread=0.5)),
    "log, then straight": Numeric(fitted=Log(bottom=1.0, nearest=0.1, spread=0.5, reach=1.2)),
    "logit": Numeric(fitted=Logit(bottom=20.0, top=80.0, spread=0.5)),
    "rank": Numeric(fitted=Ranks(quantiles=tensor([-9, 0, 1, 5]), scores=tensor([-2, 0, 1, 2]))),
    "humps": Humps(shares=(0.3, 0.3, 0.4), places=(-1, 0, 1), widths=(0.3, 0.4, 0.3)),
}
STEPS = Numeric(fitted=Steps("linear", tensor([1, 2, 5, 9]), tensor([-1, 0, 0.5])))
DISCRETE = {
    "steps": STEPS,
    "whole": Numeric(fitted=Smooth(centre=1.0, spread=2.0, floor=0.0, whole=True)),
    "binary": Ordered((0.3,)),
    "ordered": Ordered((-1.0, 0.0, 2.0)),
    "nominal": Nominal(4),
    "hurdle": Hurdle(STEPS),
    "ranked hurdle": Hurdle(STEPS, ranked=True),
    "piles among steps": Hurdle(STEPS, ranked=True, piles=(0.0, 3.0, 4.0)),
}
MIXED = {
    "snapped": Numeric(fitted=Smooth(snaps=((-0.4, 0.25, 0.6),))),
    "skipping": Numeric(fitted=Smooth(skips=((-0.5, 0.0), (0.7, 1.0)))),
    "capped": Numeric(fitted=Smooth(floor=-0.5, ceiling=1.0, censored=True)),
    "zero or log": Hurdle(SMOOTH["log"]),
    "piles in a line": Hurdle(SMOOTH["linear"], ranked=True, piles=(2.0, 4.5)),
}
EVERY = SMOOTH | DISCRETE | MIXED
seeds = st.integers(0, 10_000)
NOISE = tensor(stats.norm.ppf((np.arange(4000) + 0.5) / 4000))


def distribution(mechanism, seed):
    rng = np.random.default_rng(seed)
    predictors = {s.name: tensor(rng.normal(0, 0.4, s.width)) for s in mechanism.slots()}
    return mechanism.distribution(predictors, {})


@pytest.mark.parametrize("name", SMOOTH)
@given(seed=seeds)
def test_the_density_is_the_slope_of_the_quantiles(name, seed):
    fitted, noise = distribution(SMOOTH[name], seed), tensor(np.linspace(-2.01, 2.02, 9))
    slope = (fitted.quantile(noise + 1e-7) - fitted.quantile(noise - 1e-7)) / 2e-7
    expected = stats.norm.logpdf(noise) - slope.log().numpy()
    assert fitted.log_prob(fitted.quantile(noise)).numpy() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", DISCRETE)
@given(seed=seeds)
def test_a_value_is_drawn_as_often_as_its_probability(name, seed):
    fitted = distribution(DISCRETE[name], seed)
    values, counts = fitted.quantile(NOISE).unique(return_counts=True)
    assert fitted.log_prob(values).exp().numpy() == pytest.approx(counts / len(NOISE), abs=1e-3)


@pytest.mark.parametrize("name", EVERY)
@given(seed=seeds)
def test_abducted_noise_gives_the_value_back(name, seed):
    fitted = distribution(EVERY[name], seed)
    values = fitted.quantile(NOISE[::40])
    uniforms = tensor(np.random.default_rng(seed).uniform(0.001, 0.999, (100, fitted.noise_size)))
    assert fitted.predict(fitted.abduct(values, uniforms)).numpy() == pytest.approx(values.numpy())


@pytest.mark.parametrize("name", [name for name in EVERY if name != "whole"])
def test_counterfactuals_follow_the_distribution_of_the_other_world(name):
    before, after = distribution(EVERY[name], 1), distribution(EVERY[name], 2)
    uniforms = tensor(np.random.default_rng(0).random((len(NOISE), before.noise_size)))
    moved = after.predict(before.abduct(before.quantile(NOISE), uniforms))
    assert stats.ks_2samp(moved, after.quantile(NOISE), method="asymp").statistic < 0.025


@pytest.mark.parametrize("name", EVERY)
def test_the_cdf_and_the_icdf_describe_the_samples(name):
    fitted, shares = distribution(EVERY[name], 1), tensor(np.linspace(0.03, 0.97, 20))
    samples, values = fitted.quantile(NOISE), fitted.icdf(shares)
    assert fitted.support.check(samples).all()
    assert values.numpy() == pytest.approx(np.quantile(samples, shares, method="nearest"), abs=0.05)
    for at in (values, values + 0.4, tensor([-1e3, 1e3])):
        below = (samples[:, None] <= at).double().mean(0)
        assert fitted.cdf(at).numpy() == pytest.approx(below.numpy(), abs=1e-3)


@pytest.mark.parametrize("name", [name for name in DISCRETE if name != "whole"])
def test_the_enumerated_values_have_all_the_probability(name):
    fitted = distribution(DISCRETE[name], 1).expand([3])
    assert fitted.log_prob(fitted.enumerate_support()).exp().sum(0).tolist() == pytest.approx(
        [1] * 3
    )


@pytest.mark.parametrize(
    ("name", "outside"),
    [
        ("log", [1, -4]),
        ("logit", [20, 80, 99]),
        ("capped", [-0.6, 1.1]),
        ("whole", [-1, 2.5]),
        ("steps", [0, 3, 10]),
        ("nominal", [-1, 0.5, 4]),
        ("hurdle", [3]),
        ("zero or log", [0.5, -1]),
    ],
)
def test_a_value_outside_the_support_has_no_density(name, outside):
    fitted = distribution(EVERY[name], 1)
    assert not fitted.support.check(tensor(outside)).any()
    assert fitted.log_prob(tensor(outside)).isneginf().all()


def test_gumbel_max_matches_rejection_sampling():
    rng, before, after = np.random.default_rng(0), np.log([0.5, 0.3, 0.2]), np.log([0.1, 0.3, 0.6])
    gumbels = rng.gumbel(size=(200_000, 3))
    expected = (after + gumbels[(before + gumbels).argmax(1) == 0]).argmax(1)
    seen, asked = (Nominal(3).distribution({"odds": tensor(p)}, {}) for p in (before, after))
    got = asked.predict(seen.abduct(tensor(0.0), tensor(rng.random((100_000, 4))))).long()
    assert np.bincount(got) / len(got) == pytest.approx(
        np.bincount(expected) / len(expected), abs=0.01
    )


def test_far_tails_keep_their_digits():
    mass = normal_log_mass(tensor([30.0, -31.0]), tensor([31.0, -30.0]))
    assert mass.tolist() == pytest.approx([stats.norm.logsf(30)] * 2)


def test_a_shape_is_read_off_quantiles():
    truth = stats.gamma(4).ppf(stats.norm.cdf(NOISE))
    median, log_scale, coefficients = shapes.through_quantiles(truth)
    read = median + np.exp(log_scale) * shapes.Shape(tensor(coefficients))(NOISE).numpy()
    assert np.abs(read - truth).mean() < 0.03


@pytest.mark.parametrize("points", [(50,), (7, 50), (1,)])
def test_a_repeated_shape_gives_the_gradients_of_its_copies(points):
    rng = np.random.default_rng(0)
    repeated = torch.tensor(rng.normal(size=shapes.WIDTH)).expand(50, -1)
    residuals = torch.tensor(3 * rng.normal(size=points))
    gradients = []
    for coefficients in (repeated.clone(), repeated):
        shape = shapes.Shape(coefficients.requires_grad_())
        noise, log_slope = shape.invert(residuals)
        total = (noise**2 + log_slope + shape(residuals)).sum()
        gradients.append(torch.autograd.grad(total, coefficients)[0].numpy())
    assert gradients[1] == pytest.approx(gradients[0])


def test_no_shape_has_a_slope_below_the_least():
    """A smaller one is a greater density, up which a fit would climb without end."""
    rng = np.random.default_rng(0)
    shape = shapes.Shape(torch.tensor(30 * rng.normal(size=(2000, shapes.WIDTH))))
    residuals = torch.tensor(rng.normal(size=2000) * 10.0 ** rng.integers(0, 12, 2000))
    assert shape.invert(residuals)[1].exp().min() > 0.999 * shapes.LEAST_SLOPE


@pytest.mark.parametrize("name", EVERY)
def test_one_person_gets_one_value(name):
    fitted = distribution(EVERY[name], 1)
    value = fitted.sample()
    assert value.shape == fitted.log_prob(value).shape == ()
    noise = fitted.abduct(value, tensor([0.5] * fitted.noise_size))
    assert fitted.predict(noise).shape == ()
