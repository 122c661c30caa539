"""validphys's side of `benchmarks.pdf_members`, for the Python that has it installed.

Usage: validphys_members.py CONFIG OUTPUT X...
"""

import json
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from validphys.api import API

PLAYER_IDS = ([-3], [-2], [-1], [21], [1], [2], [3], [4, -4])


def main() -> None:
    config_file, output_file, *x = sys.argv[1:]
    config = json.loads(Path(config_file).read_bytes())
    keys = {"theoryid": 708, "use_cuts": "internal", "pdf": Path(config["pdf"]).name}
    entries = [{k: v for k, v in entry.items() if v} for entry in config["dataset_inputs"]]
    # One convolution serves the total and, through the diagonal blocks, each data set.
    data, theory = API.dataset_inputs_results(dataset_inputs=entries, **keys)
    datasets = API.data(dataset_inputs=entries, **keys).datasets
    residuals = theory.error_members - data.central_value[:, None]
    ends = np.cumsum([len(dataset.cuts.load()) for dataset in datasets])
    ranges = [slice(None), *(slice(*pair) for pair in pairwise([0, *ends]))]
    chi2 = np.array(
        [(residuals[r] * np.linalg.solve(data.covmat[r, r], residuals[r])).sum(0) for r in ranges]
    )
    pdf = API.pdf(pdf=keys["pdf"]).load()
    xf = np.array(
        [
            pdf.grid_values(np.array(i), np.array(x, float), np.array([1.65])).sum(1)
            for i in PLAYER_IDS
        ]
    )[:, 1:, :, 0]
    directions = (xf - xf.mean(1, keepdims=True)) / xf.std(1, ddof=1, keepdims=True)
    np.save(output_file, np.einsum("sm,pmx->xsp", chi2, directions) / (chi2.shape[1] - 1))


if __name__ == "__main__":
    main()
