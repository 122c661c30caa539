"""`toptag demo`: features, training and report for the bundled jets."""

import os
from pathlib import Path

from shapcore.runtime.progress import console
from toptag.api.jet_models import attribute_sample
from toptag.api.reports import explain_tagger
from toptag.extraction.api import extract_features
from toptag.training.api import train

DATA = Path(__file__).with_name("data")
_NOTICE = "Trained on the small bundled sample: for trying toptag, not for publishing."
_LABELS = {"top.root": "top", "gluon.root": "gluon", "jets.parquet": None}


def run_demo(out: str | os.PathLike[str], *, jobs: int | None = None) -> Path:
    """Train and explain a tagger on the bundled jets, which are for trying and not for publishing.

    Args:
        out: The directory for the features, the tagger and its report. Its subdirectory
            `attribution` gets a report with event displays.
        jobs: Cores to use; by default all.

    Returns:
        The path of the report.
    """
    run, directories = Path(out), []
    for name, label in _LABELS.items():
        directories.append(run / "features" / Path(name).stem)
        # In this process, so that the kernels are compiled once and not by each worker.
        console.print(str(extract_features(DATA / name, directories[-1], label=label, jobs=1)))
    console.print(str(train(directories, run, config={"background": "gluon"}, jobs=jobs)))
    displays = run / "attribution"
    attribute_sample(run, DATA / "top.root", displays, label="top", jobs=jobs, notice=_NOTICE)
    console.print(f"event displays: {displays / 'report.html'}")
    return explain_tagger(run, jobs=jobs, notice=_NOTICE)
