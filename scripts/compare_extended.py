"""Compare the feature sets `extended` and `combined` on the same jets, over several splits.

    python scripts/compare_extended.py features/top features/gluon --out comparison

The splits of different seeds overlap, so the errors come from one bootstrap of the events, shared
by all taggers. The spread between seeds, printed beside them, also includes the noise of training.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import auc, roc_curve

import toptag

EFFICIENCIES = (0.5, 0.8)
RESAMPLE_COUNT = 200


def compute_error_rates(test: pd.DataFrame, counts: pd.Series) -> list[float]:
    """Return 1 − AUC and the background efficiencies, with each event counted `counts` times."""
    weight = test["weight"] * counts[test["event"]].to_numpy()
    false_rate, true_rate, _ = roc_curve(test["is_top"], test["score"], sample_weight=weight)
    return [1 - auc(false_rate, true_rate), *np.interp(EFFICIENCIES, true_rate, false_rate)]


def train_and_test(directories: list[Path], run: Path, settings: dict[str, object]) -> pd.DataFrame:
    toptag.train(directories, run, config={"background": "gluon", **settings})
    test = pd.read_parquet(run / "test.parquet", columns=["event", "label", "weight", "score"])
    return test.assign(is_top=test["label"] == "top")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--match", default="1.0")
    parser.add_argument("--trackers", nargs="+", default=["auto"], help="settings of `tracker`")
    arguments = parser.parse_args()
    taggers = {"combined": {"features": "combined"}}
    taggers |= {
        f"extended-{tracker}": {"features": "extended", "tracker": tracker}
        for tracker in arguments.trackers
    }
    tests = [
        [
            train_and_test(
                arguments.directories,
                arguments.out / f"{name}-{seed}",
                {**settings, "seed": seed, "trials": arguments.trials, "match": arguments.match},
            )
            for seed in range(arguments.seeds)
        ]
        for name, settings in taggers.items()
    ]
    events = pd.concat(tests[0])["event"].unique()
    draws = [1, *np.random.default_rng(0).poisson(size=(RESAMPLE_COUNT, len(events)))]
    # [draw, tagger, seed, metric]; the first draw is the sample itself.
    rates = np.array(
        [
            [
                [compute_error_rates(test, pd.Series(counts, events)) for test in runs]
                for runs in tests
            ]
            for counts in draws
        ]
    )
    means = rates.mean(axis=2)
    gains = means[:, :1] / means
    metrics = ["1 − AUC", *(f"background efficiency at {e:.0%}" for e in EFFICIENCIES)]
    for row, name in enumerate(taggers):
        print(name)
        for column, metric in enumerate(metrics):
            mean, gain = means[:, row, column], gains[:, row, column]
            low, high = np.quantile(gain[1:], [0.16, 0.84], method="nearest")
            print(
                f"  {metric}: {mean[0]:.5f} ± {mean[1:].std():.5f}, smaller by {gain[0]:.3f} "
                f"(68%: {low:.3f} to {high:.3f}); by seed {rates[0, row, :, column].round(4)}"
            )


if __name__ == "__main__":
    main()
