"""Which data constrain a flavor at some x? Runs on the starter set unless given a config."""

import argparse
from pathlib import Path

import pdfshap
from pdfshap.starter import CONFIG
from shapcore import InputError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="directory for the tables and the report")
    parser.add_argument("--config", type=Path, default=CONFIG)
    parser.add_argument("--player", default="s")
    parser.add_argument("--x", type=float, default=0.02)
    args = parser.parse_args()

    try:
        study = pdfshap.run(args.config, args.out, overrides={"x": args.x, "members": "replicas"})
        ranking = study.constraints(args.player, args.x)
    except InputError as error:
        parser.exit(1, f"error: {error}\n")

    print(f"The direct and sum-rule parts of φ for {args.player} at x = {args.x:g}, by data set:")
    columns = ["data", "direct", "direct_error", "sum_rule"]
    print(ranking[columns].head(10).to_string(index=False, float_format="{:.2f}".format))
    print(study)


if __name__ == "__main__":
    main()
