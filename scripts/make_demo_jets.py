"""Remake the Delphes files and the Parquet jets that `toptag demo` reads.

It needs the generators of environment.yml on PATH.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import toptag
from shapcore.runtime.files import write_atomically
from toptag.io.jet_files import merge_jet_files
from toptag.settings import JetSettings

REPOSITORY = Path(__file__).resolve().parents[1]
CONFIGS = REPOSITORY / "configs" / "generate"
# For each label: the events to generate, and the jets to keep of them.
PARQUET_SAMPLES = {"top": (20_000, 4500), "gluon": (15_000, 3500), "quark": (10_000, 2000)}
# No config has these seeds, so the Delphes files share no event with any other sample.
DELPHES_SEEDS = {"top": 1001, "gluon": 1002}
DELPHES_EVENTS = 120


def make_delphes_files(work: Path, out: Path) -> None:
    for label, seed in DELPHES_SEEDS.items():
        overrides = {"events": DELPHES_EVENTS, "seed": seed}
        config, directory = CONFIGS / f"{label}.yaml", work / f"{label}_small"
        (file,) = toptag.generate_events(config, directory, overrides=overrides).files
        with write_atomically(out / f"{label}.root") as partial:
            shutil.copyfile(file, partial)


def make_parquet_jets(work: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        parts = []
        for label, (events, jets) in PARQUET_SAMPLES.items():
            config = CONFIGS / f"{label}.yaml"
            sample = toptag.generate_events(config, work / label, overrides={"events": events})
            parts.append(Path(scratch, f"{label}.parquet"))
            print(toptag.write_jets(sample.files, parts[-1], label=label).cutflow)
            pq.write_table(pq.read_table(parts[-1])[:jets], parts[-1])
        with write_atomically(out / "jets.parquet") as partial:
            jet_settings = JetSettings().model_dump(mode="json")
            merge_jet_files(
                parts, partial, {"jets": jet_settings, "events and jets": PARQUET_SAMPLES}
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=REPOSITORY / "samples" / "demo")
    parser.add_argument("--out", type=Path, default=REPOSITORY / "toptag" / "data")
    arguments = parser.parse_args()
    make_delphes_files(arguments.work, arguments.out)
    make_parquet_jets(arguments.work, arguments.out)


if __name__ == "__main__":
    main()
