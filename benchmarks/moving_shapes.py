"""The JPMAX paper's moving-shapes experiment: python -m benchmarks.moving_shapes"""

import argparse

from benchmarks.matching import matched_accuracy
from whatwhere_training.jpmax.costs import COSTS
from whatwhere_training.jpmax.shapes import experiment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--cost", choices=COSTS, default="kl")
    parser.add_argument("--starts", type=int, default=6, help="random starts for the first layer")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        outcome = experiment(seed, cost=COSTS[arguments.cost], starts=arguments.starts)
        accuracy = matched_accuracy(outcome.shapes, outcome.groups)
        print(f"seed {seed}: {accuracy:.1%} of the {len(outcome.shapes)} single-object images", flush=True)


if __name__ == "__main__":
    main()
