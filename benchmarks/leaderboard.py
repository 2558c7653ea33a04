"""Counterfactual models on many worlds, beside DoWhy and untuned gradient boosting.

    python -m benchmarks.leaderboard --worlds generated --seeds 0:10 --models structural --out a.csv

Develop on seeds under 1,000, and report on others. The peers need `make peers`.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import causalfair as cf
from benchmarks.peers import Peer
from benchmarks.peers.boosting import Boosting
from causalfair.validation import MODELS, WORLDS, OutcomesWorld, People, World
from causalfair.validation.scorecard import UNCHANGED
from causalfair.validation.scoring import Bench

ENTRANTS: dict[str, Callable[[World, int], Any]] = MODELS | {
    "dowhy": lambda world, seed: Peer("dowhy", world.graph, seed),
    "flow": lambda world, seed: Peer("flow", world.graph, seed),
    "boosting": lambda world, seed: Boosting(world.graph, seed),
    "boosting-t": lambda world, seed: Boosting(world.graph, seed, apart=world.protected),
}
TABLES = {
    "ihdp": "ihdp/ihdp_npci_*.csv",
    "lalonde-cps": "lalonde/cps_*.csv",
    "lalonde-psid": "lalonde/psid_*.csv",
}
"""Tables with both outcomes, under `--data`. Each file's number stands for the seed."""
MEASURES = ["excess_error", "scaled_mae", "continuous_coverage", "crps", "brier", "root_pehe"]
COLUMNS = ["model", "world", "seed", *MEASURES, "effect_z", "fit_seconds", "seconds", "failure"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--worlds", nargs="+", default=["generated"], choices=[*WORLDS, *TABLES])
    parser.add_argument("--seeds", default="1000:1050", help="A:B is A to B − 1")
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(ENTRANTS))
    parser.add_argument("--size", type=int, default=2000, help="people to fit on")
    parser.add_argument("--test-size", type=int, default=500, help="people to score on")
    parser.add_argument("--fits", type=int, default=1, help="seeds to fit each outside table with")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--out", type=Path, help="a CSV file, rewritten after each world")
    parser.add_argument("--data", type=Path, default=os.environ.get("CAUSALFAIR_DATA", "."))
    options = parser.parse_args()
    lines: list[dict[str, Any]] = []
    for name in options.worlds:
        for seed, train, test in trials(name, options):
            for line in run(options.models, train, test, seed, options.draws):
                lines.append(line | {"world": name, "seed": seed})
            table = pd.DataFrame(lines, columns=COLUMNS)
            if options.out:
                table.to_csv(options.out, index=False, float_format="%.5g")
    print(summary(table).to_string(float_format="{:.4g}".format))
    for failed in table.dropna(subset="failure").itertuples():
        print(f"{failed.model} failed on {failed.world} {failed.seed}: {failed.failure}")


def trials(name: str, options: argparse.Namespace) -> Iterator[tuple[int, People, People]]:
    """Yield each seed, with the people to fit on and the people to score on."""
    if name not in TABLES:
        for seed in range(*map(int, options.seeds.split(":"))):
            world = cf.world(name, seed=seed) if name == "generated" else cf.world(name)
            yield seed, *world.trial(options.size, options.test_size, seed)
        return
    if not (files := sorted(options.data.glob(TABLES[name]))):
        raise SystemExit(f"There is no {options.data / TABLES[name]}. Name the folder in --data.")
    for file in files:
        world = ihdp(file) if name == "ihdp" else lalonde(file)
        everyone = world.sample(len(world.table))  # no model sees the other outcome
        for fit in range(options.fits):
            yield int(file.stem.split("_")[-1]) + 100 * fit, everyone, everyone


def ihdp(file: Path) -> OutcomesWorld:
    names = ["t", "y", "other", "mean0", "mean1", *(f"x{at}" for at in range(1, 26))]
    table = pd.read_csv(file, names=names)
    other = table.pop("other")
    table = table.assign(
        y0=other.where(table.t == 1, table.y), y1=other.where(table.t == 0, table.y)
    )
    return OutcomesWorld(
        table, "t", {0: "y0", 1: "y1"}, outcome="y", means={0: "mean0", 1: "mean1"}
    )


def lalonde(file: Path) -> OutcomesWorld:
    return OutcomesWorld(pd.read_csv(file), "t", {0: "y0", 1: "y1"}, outcome="y", effect="ite")


def run(
    models: list[str], train: People, test: People, seed: int, draws: int
) -> Iterator[dict[str, Any]]:
    """Yield the scores of changing nothing, and then of each model that applies to the world."""
    bench = Bench.of_people(test, seed=seed)
    unchanged = bench.card([test.observed] * len(bench.truths), draws).table.iloc[0]
    # How many standard errors changing nothing lies above the floor: over 3 is a clear effect.
    margin = unchanged["excess_error_high"] - unchanged["excess_error"]
    effect_z = 1.96 * unchanged["excess_error"] / margin if margin > 0 else None
    yield {"model": UNCHANGED, **unchanged, "effect_z": effect_z}
    for name in models:
        if (model := ENTRANTS[name](train.world, seed)) is None:
            continue
        start = time.process_time()
        try:
            model.fit(train.observed)
            fit_seconds = getattr(model, "fit_seconds", time.process_time() - start)
            line = {**bench.card(model, draws).table.iloc[0], "fit_seconds": fit_seconds}
        except Exception as error:  # a crash is a result, and must not end the study
            line = {"failure": f"{type(error).__name__}: {str(error).strip().splitlines()[-1:]}"}
        elsewhere = getattr(model, "fit_seconds", 0)  # a peer's fit, in its own process
        yield {"model": name, **line, "seconds": time.process_time() - start + elsewhere}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return each model's means over the seeds on which it did not fail."""
    runs = table.groupby(["world", "model"], sort=False)
    means = runs[[*MEASURES, "fit_seconds", "seconds"]].mean()
    means.insert(1, "median_excess", runs["excess_error"].median())
    return means.assign(failures=runs["failure"].count()).dropna(axis=1, how="all")


if __name__ == "__main__":
    main()
