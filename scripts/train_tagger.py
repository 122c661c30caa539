"""Train a top tagger from files of top jets and of background jets."""

import argparse
from pathlib import Path

import toptag
from shapcore import InputError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--top", nargs="+", required=True, help="Delphes files or Parquet jets")
parser.add_argument("--background", nargs="+", required=True, help="Delphes files or Parquet jets")
parser.add_argument("--out", type=Path, required=True, help="output directory")
parser.add_argument("--features", default="combined")
parser.add_argument("--trials", type=int, default=30)
args = parser.parse_args()

try:
    directories = []
    for label, files in (("top", args.top), ("background", args.background)):
        directories.append(args.out / "features" / label)
        print(toptag.extract_features(files, directories[-1], label=label))
    settings = {"features": args.features, "trials": args.trials}
    print(toptag.train(directories, args.out, config=settings))
except InputError as error:
    raise SystemExit(f"error: {error}") from None
