"""Write a binary tagger's SHAP report, and print the SHAP values of its worst mistag."""

import argparse
from pathlib import Path

import pandas as pd

import toptag
from shapcore import InputError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path, help="the --out directory of a training")
args = parser.parse_args()

try:
    report = toptag.explain_tagger(args.run)
except InputError as error:
    raise SystemExit(f"error: {error}") from None

signal = toptag.Tagger.load(args.run).training.signal
jets = pd.read_parquet(args.run / "test.parquet")
row = jets.loc[jets["label"] != signal, "score"].idxmax()
explanation = toptag.compute_shap_values(args.run)
print(f"The most {signal}-like background jet scores {jets['score'][row]:.3f}, mostly through:")
print(
    pd.Series(explanation.values[row], explanation.feature_names).nlargest(5).round(2).to_string()
)
print(f"report: {report}")
