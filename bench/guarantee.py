"""How often search_sigma's default budget gives error <= 1.15 opt + epsilon, in every setting."""

import argparse
import itertools

import numpy as np

import halfspaces as hs
from halfspaces import marginals, noise

EPSILON = 0.01
MARGINALS = [
    marginals.Gaussian,
    marginals.LogConcave,
    marginals.ExponentialTail,
    marginals.StudentT,
    marginals.UniformBall,
    marginals.UniformSphere,
    marginals.Laplace,
]
ADVERSARIES = [
    noise.RandomFlips,
    noise.Massart,
    noise.BoundaryFlips,
    noise.TailFlips,
    noise.DecoyFlips,
]
RATES = (0.01, 0.05, 0.1)


def is_defined(marginal: type, adversary: type, d: int) -> bool:
    lacks_tail = marginal is marginals.Laplace or (marginal is marginals.UniformSphere and d == 2)
    return not (adversary is noise.TailFlips and lacks_tail)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.guarantee", description=__doc__)
    parser.add_argument("--d", type=int, nargs="+", default=[2, 20, 200])
    parser.add_argument("--repeats", type=int, default=1, help="runs of each setting")
    parser.add_argument("--seed", type=int, default=0, help="the first run's; each has its own")
    options = parser.parse_args()
    seeds = itertools.count(options.seed)
    passes = []
    print("| d | adversary | runs | within the bound | median error − opt | worst error − opt |")
    print("|--:|---|" + "--:|" * 4)
    for d, adversary in itertools.product(options.d, ADVERSARIES):
        excess, within = [], []
        for marginal, rate, _ in itertools.product(MARGINALS, RATES, range(options.repeats)):
            if is_defined(marginal, adversary, d):
                problem = hs.Problem(marginal(d), adversary(rate), seed=next(seeds))
                error = problem.error(hs.search_sigma(problem, EPSILON).weights)
                excess.append(error - problem.opt)
                within.append(error <= 1.15 * problem.opt + EPSILON)
        passes += within
        cells = [d, adversary.__name__, len(within), sum(within)]
        cells += [f"{np.median(excess):.4f}", f"{max(excess):.4f}"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\n{sum(passes)} of {len(passes)} runs are within 1.15 opt + {EPSILON}")
    if np.mean(passes) < 0.99:
        raise SystemExit("that is fewer than 99%")


if __name__ == "__main__":
    main()
