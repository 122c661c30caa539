"""Pseudo-data for the closure test, and for projections."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdfshap.config.blocks import Closure, Injection
from pdfshap.data.inputs import Inputs
from pdfshap.data.names import find_dataset_indices
from pdfshap.games.perturbation import Bump, Perturbation, SampledPdf
from pdfshap.games.rules import GameRules
from pdfshap.pdfs.bases import Basis
from pdfshap.pdfs.pooling import Ensemble
from shapcore.errors import InputError, suggest_name


def make_pseudo_data(
    inputs: Inputs, pdf: Ensemble, basis: Basis, rules: GameRules, closure: Closure, seed: int
) -> Inputs:
    """Replace the measured values by the central member's predictions, under the sum rules."""
    pdf.errors.require_band()
    sampled = SampledPdf(pdf, basis, inputs.x)
    values = _predict_central(inputs, sampled, rules)
    if tension := closure.tension:
        pdf.require_x(np.array([tension.x]))
        points = inputs.slices[find_injected_dataset(tension, inputs)]
        values[points] = _predict_central(inputs, sampled, rules, tension)[points]
    if closure.noise:
        noise = np.random.default_rng(seed).standard_normal(len(values))
        for block in inputs.build_blocks():
            values[block.points] += block.cholesky @ noise[block.points]
    return _replace_values(inputs, values)


def project_datasets(
    inputs: Inputs, pdf: SampledPdf, rules: GameRules, datasets: Sequence[int]
) -> Inputs:
    """Replace the values of `datasets` by the central member's predictions."""
    values, central = inputs.values.copy(), _predict_central(inputs, pdf, rules)
    for points in (inputs.slices[dataset] for dataset in datasets):
        values[points] = central[points]
    return _replace_values(inputs, values)


def find_injected_dataset(tension: Injection, inputs: Inputs) -> int:
    """Return the index of the data set that has the tension."""
    names = [dataset.name for dataset in inputs.datasets]
    if not (indices := find_dataset_indices([tension.dataset], names)):
        hint = suggest_name(tension.dataset, names)
        raise InputError(f"closure.tension: no data set {tension.dataset!r} here; {hint}")
    return indices[tension.dataset]


def _replace_values(inputs: Inputs, values: np.ndarray) -> Inputs:
    datasets = (
        replace(dataset, values=values[points])
        for dataset, points in zip(inputs.datasets, inputs.slices, strict=True)
    )
    return replace(inputs, datasets=tuple(datasets))


def _predict_central(
    inputs: Inputs, pdf: SampledPdf, rules: GameRules, tension: Injection | None = None
) -> np.ndarray:
    """Return the predictions of member 0, with the bump of `tension` if there is one."""
    bump, player, direction = Bump(inputs.x[0], 1.0, scale=0.0), None, 0
    if tension:
        bump = Bump(tension.x, tension.width, abs(tension.size))
        player, direction = tension.player, int(tension.size < 0)
    coalition = np.array([[name == player for name in pdf.basis.players]])
    perturbation = Perturbation(pdf, [bump], replace(rules, amplitude_at="x"))
    return inputs.convolve_on_grids(lambda x: perturbation.compute_xf(0, x, coalition))[
        direction, 0
    ]
