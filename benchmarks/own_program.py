"""A hand-written Pyro program of the admissions world, fitted by `from_pyro`.

python -m benchmarks.own_program [--seeds N] [--rows N]

The program knows the world's structure and none of its numbers or distributions.
"""

import argparse
import time

import pyro
import pyro.distributions as dist
import torch
from pyro.distributions import constraints

import causalfair as cf

SUBJECTS = ("maths", "interview", "essay")


def by_colour(name, blue, start, constraint=constraints.real):
    green_and_blue = pyro.param(name, torch.full((2,), start), constraint=constraint)
    return green_and_blue[blue.long()]


def applicant():
    blue = pyro.sample("colour", dist.Bernoulli(0.5))
    for subject in SUBJECTS:
        # Ability is a skewed and stretched function of aptitude (Jones and Pewsey, 2009).
        aptitude = pyro.sample(subject, dist.Normal(0.0, 1.0))
        tails = by_colour(f"{subject} tails", blue, 1.0, constraints.positive)
        shaped = torch.sinh(tails * aptitude.asinh() + by_colour(f"{subject} skew", blue, 0.0))
        spread = by_colour(f"{subject} spread", blue, 0.15, constraints.positive)
        # The maths observers' error favours a person under one colour, and not under the other.
        sign = 2 * blue - 1 if subject == "maths" else 1
        for mark in (f"{subject}_1", f"{subject}_2"):
            error = pyro.param(f"{mark} error", torch.tensor(0.05), constraint=constraints.positive)
            noise = sign * error * pyro.sample(f"_{mark}", dist.Normal(0.0, 1.0))
            pyro.deterministic(mark, by_colour(f"{mark} mean", blue, 0.5) + spread * shaped + noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=20_000)
    options = parser.parse_args()
    for seed in range(1000, 1000 + options.seeds):
        train, test = cf.world("admissions").sample(options.rows, seed).split()
        model = cf.StructuralModel.from_pyro(applicant, SUBJECTS, {"colour": ["green", "blue"]})
        start = time.process_time()
        model.fit(train.observed)
        seconds = time.process_time() - start
        scores = cf.validate({"own": model}, test).table.loc["own"]
        print(
            f"seed {seed}: error {scores['mae']:.5f}, coverage {scores['coverage']:.3f}, "
            f"fit {seconds:.1f} s, questions {time.process_time() - start - seconds:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
