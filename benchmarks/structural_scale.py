"""StructuralModel on admissions, Adult, and wide, lopsided, gappy and long tables; its memory."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy.special import expit

import causalfair as cf
from benchmarks.peers.boosting import Boosting
from benchmarks.timing import timed
from causalfair.validation import detection

ROOTS = ["sex", "race", "age", "native-country"]
LATER = ["education", "marital-status", "relationship", "workclass", "occupation"]
LATER += ["hours-per-week", "capital-gain", "capital-loss", "income"]
ADULT = [(cause, effect) for i, effect in enumerate(LATER) for cause in ROOTS + LATER[:i]]
ADULT.append(("education", "education-num"))


def admissions(options):
    world, scores = cf.world("admissions"), []
    for seed in range(options.seeds):
        train, test = world.sample(20_000, seed).split()
        model, seconds = timed(world.structural_model(seed).fit, train.observed)
        scores.append([*cf.validate({"scm": model}, test).table.loc["scm", ["mae", "coverage"]]])
        scores[-1].append(seconds)
    mae, coverage, seconds = np.mean(scores, 0)
    return f"error {mae:.4f}; 90% intervals cover {coverage:.1%}; fit {seconds:.1f} s"


def adult(options):
    frame = cf.datasets.adult()
    model, seconds = timed(cf.StructuralModel(ADULT).fit, frame)
    women, men = frame[frame["sex"] == "Female"], frame[frame["sex"] == "Male"]
    made = model.counterfactual_draws(women, {"sex": "Male"}, n=1)
    columns = [name for name in model.columns if name != "sex"]
    valid = np.mean([made[name].isin(frame[name]).mean() for name in columns])
    told = detection(made[columns], men[columns]).value
    return f"fit {seconds:.0f} s; {valid:.2%} of values occur in the data; detection {told:.3f}"


def wide_table(seed, rows=4000):
    """Return 58 covariates of four kinds, a treatment and an outcome, and each row's effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 58))
    x[:, 20:35], x[:, 35:50] = np.exp(0.8 * x[:, 20:35]).round(1), x[:, 35:50] > 0.5
    x[:, 50:] = rng.poisson(1.5, (rows, 8))
    z = ((x - x.mean(0)) / x.std(0)).T[rng.permutation(58)]
    treated = rng.random(rows) < expit(z[0].clip(-2, 2) + 0.5 * (z[1] > 0) - 1)
    untreated = z[0] + 2 * np.tanh(z[2]) + 2 * (z[3] > 0.5) + z[4].clip(-3, 3) ** 2 / 2
    untreated += np.tanh(z[5]) * z[6].clip(-3, 3)
    effect = 2 + 2 * np.tanh(z[0]) + 2 * (z[7] > 0) + z[8].clip(-2, 2) + np.cos(2 * z[10])
    effect += 1.5 * (z[9] > 0) * (z[2] > 0)
    y = untreated + treated * effect + rng.standard_t(6, rows)
    return pd.DataFrame(x).add_prefix("x").assign(t=treated.astype(int), y=y), effect


def effect_error(model, frame, effect):
    treated, untreated = (model.counterfactual(frame, {"t": t})["y"] for t in (1, 0))
    return np.sqrt(np.mean((treated - untreated - effect) ** 2))


def wide(options):
    errors = []
    for seed in range(1000, 1000 + options.seeds):
        frame, effect = wide_table(seed)
        graph = cf.CausalGraph([(name, "y") for name in frame.columns[:-1]])
        for model in (cf.StructuralModel(graph).fit(frame), Boosting(graph).fit(frame)):
            errors.append(effect_error(model, frame, effect))
    ours, boosting = np.reshape(errors, (-1, 2)).mean(0)
    return f"error in individual effects {ours:.2f}; boosting's {boosting:.2f}"


def few_treated(share, seed, rows=4000):
    """Return a table with about 130 treated, all low in one covariate, and each row's effect.

    The covariates do to the treated a `share` of what they do to the others.
    """
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4))
    treated = rng.random(rows) < expit(-6 - 2.8 * x[:, 0])
    untreated = x[:, 0] + 0.6 * np.tanh(x[:, 1]) + 0.3 * x[:, 2]
    effect = 0.5 + (share - 1) * (untreated - untreated[treated].mean())
    y = untreated + treated * effect + rng.standard_t(4, rows) / 2**0.5
    return pd.DataFrame(x).add_prefix("x").assign(t=treated.astype(int), y=y), effect


def apart(options):
    results = []
    for share in (0, 0.5, 1, 1.5):
        errors = []
        for seed in range(1000, 1000 + options.seeds):
            frame, effect = few_treated(share, seed)
            graph = cf.CausalGraph([(name, "y") for name in frame.columns[:-1]])
            for model in (cf.StructuralModel(graph), Boosting(graph, apart="t")):
                errors.append(effect_error(model.fit(frame), frame, effect))
        ours, boosting = np.reshape(errors, (-1, 2)).mean(0)
        results.append(f"share {share}: {ours:.2f}, boosting per group {boosting:.2f}")
    return "; ".join(results)


def empty(options, rows=2000):
    """Time an outcome with every other column as a parent, complete and with a tenth empty."""
    cf.StructuralModel("x0 -> y").fit(wide_table(0, 200)[0])  # the first fit also pays for imports
    rng, results = np.random.default_rng(0), []
    for width in (6, 25, 60):
        frame = wide_table(1000, rows)[0].iloc[:, -width:]
        model = cf.StructuralModel([(name, "y") for name in frame.columns[:-1]])
        complete = timed(model.fit, frame)[1]
        gappy = timed(model.fit, frame.mask(rng.random(frame.shape) < 0.1))[1]
        results.append(f"{width} columns: {gappy:.1f} s, {gappy / complete:.1f} times")
    return "; ".join(results)


def million(options):
    world = cf.world("mixed")
    model = world.structural_model().fit(world.sample(5000).observed)
    frame = world.sample(20_000, 1).observed.sample(options.rows, replace=True, random_state=0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    _, seconds = timed(model.counterfactual, frame, {"A": 1 - frame["A"]})
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return f"{options.rows:,} rows in {seconds:.0f} s; peak memory grew by {grown:.0f} MB"


def latent_nodes(count, rows=2000):
    """Return a model and its table: each latent node has two children, and all share a third."""
    rng = np.random.default_rng(0)
    group, hidden = rng.integers(0, 2, rows), rng.normal(size=(count, rows))
    cells = {"a": group, "y": group + hidden.sum(0) / count**0.5 + 0.5 * rng.normal(size=rows)}
    arrows = []
    for at, values in enumerate(hidden):
        own = [f"x{at}", f"z{at}"]
        cells |= {name: values + 0.5 * group + 0.6 * rng.normal(size=rows) for name in own}
        arrows += [(cause, effect) for cause in ("a", f"u{at}") for effect in (*own, "y")]
    return cf.StructuralModel(arrows, [f"u{at}" for at in range(count)]), pd.DataFrame(cells)


def labels(count, rows=2000):
    """Return a model and its table, in which a column of many labels is an effect and a cause."""
    rng = np.random.default_rng(0)
    group, town = rng.integers(0, 2, rows), np.arange(rows) % count
    cells = {"a": group, "town": town, "y": group + np.sin(town) + rng.normal(size=rows)}
    model = cf.StructuralModel("a -> town -> y; a -> y", kinds={"town": "label"})
    return model, pd.DataFrame(cells)


def peak(make, count):
    """Fit and answer, and return the cost. Peak memory only ever rises, so use a new process."""
    model, frame = make(count)
    try:
        seconds = timed(lambda: model.fit(frame).counterfactual(frame, {"a": 1 - frame["a"]}))[1]
    except cf.CausalFairError:
        return "refused"
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB, {seconds:.0f} s"


def memory(options):
    cases = [*((latent_nodes, count) for count in (2, 3, 4, 5, 6, 10)), (labels, 500)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        costs = pool.map(peak, *zip(*cases, strict=True))
        return "; ".join(
            f"{count} {make.__name__.replace('_', ' ')}: {cost}"
            for (make, count), cost in zip(cases, costs, strict=True)
        )


def main():
    # Memory comes first, since its peak only ever rises.
    every = (memory, million, admissions, adult, wide, apart, empty)
    studies = {study.__name__: study for study in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    print("| Study | Result |\n|---|---|")
    for name in options.studies:
        print(f"| {name} | {studies[name](options)} |", flush=True)


if __name__ == "__main__":
    main()
