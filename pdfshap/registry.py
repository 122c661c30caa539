"""The studies that have a command. This module imports nothing, so that --help is fast."""

# The module that defines each study's `STUDY`, a `StudyKind`, and the help text of its command.
STUDIES = {
    "run": (
        "pdfshap.results.study",
        "Compute the Shapley values, and write shapley.parquet and report.html.",
    ),
    "folds": (
        "pdfshap.results.folds",
        "Choose hyperopt folds that resemble the full data set, and write kfold.yaml.",
    ),
    "impact": (
        "pdfshap.results.impact",
        "Find what measurements outside the fit would constrain, and forecast the new bands.",
    ),
    "regions": (
        "pdfshap.results.regions",
        "Evaluate one game in which each flavor at each of a few x is a player.",
    ),
    "predictions": (
        "pdfshap.results.predictions",
        "Write the predictions and χ² of each of the config's members.",
    ),
    "sensitivity": (
        "pdfshap.results.sensitivity",
        "Compute each data set's L2 sensitivity by flavor and x, and set it beside φ.",
    ),
    "uncertainty": (
        "pdfshap.results.uncertainty",
        "Share the PDF variance of the config's observables among flavors and regions of x.",
    ),
}
