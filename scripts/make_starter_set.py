"""Remake the starter set of pdfshap: its FK tables, then replicas fitted with them.

It needs HOPPET: pip install '.[grids]'
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from starter_set import qcd
from starter_set.fit import fit_replicas, write_replicas
from starter_set.tables import make_tables

from pdfshap import starter
from pdfshap.data.inputs import load_inputs
from pdfshap.data.settings import InputSettings
from pdfshap.pdfs.sets import PdfName
from shapcore.runtime.config.loading import load_config


class StarterSettings(InputSettings):
    pdf: PdfName


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="directory to write the set into")
    parser.add_argument("--replicas", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    config = arguments.out / starter.CONFIG.name
    if not config.exists():
        arguments.out.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(starter.CONFIG, config)
    settings = load_config(StarterSettings, config)
    qcd.start_hoppet()
    make_tables(settings)
    inputs = load_inputs(settings)
    write_replicas(Path(settings.pdf), fit_replicas(inputs, arguments.replicas, arguments.seed))

    (residuals,) = inputs.predict(inputs.load_pdf(settings.pdf)) - inputs.values
    pulls = [
        np.linalg.solve(block.cholesky, residuals[block.points]) for block in inputs.build_blocks()
    ]
    print(f"χ² per point: {np.mean(np.concatenate(pulls) ** 2):.3f} for {len(residuals)} points")


if __name__ == "__main__":
    main()
