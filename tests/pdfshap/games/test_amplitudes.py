import numpy as np
import pytest

from pdfshap.config import StudySettings
from pdfshap.games.amplitudes import Amplitudes
from pdfshap.games.evaluation import evaluate_games
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Perturbation, SampledPdf
from pdfshap.games.sum_rules import GRID
from pdfshap.studies.plan import LikelihoodCache, load_plan
from pdfshap.studies.scan import run_scans
from pdfshap.studies.shards import ShardStore
from shapcore.runtime.execution.executor import Executor


class ResampledSet:
    """A bootstrap sample of the replicas of a set, with their mean as member 0."""

    def __init__(self, base, x, replicas):
        self.errors, self.name = base.errors, base.name
        self.photon_xf = base.photon_xf
        self._xf = base.xf(x, extrapolate=True)[replicas]

    def xf(self, x, extrapolate):
        return np.concatenate([self._xf.mean(axis=0, keepdims=True), self._xf])


@pytest.mark.parametrize("basis", ["flavor", "evolution"])
def test_amplitude_errors_match_resampling_of_replicas(config, tmp_path, basis):
    plan = load_plan(StudySettings(**config, basis=basis))
    (scan,) = run_scans(plan, ShardStore(tmp_path, Executor()))
    likelihood = LikelihoodCache(plan).get_likelihood(plan.sets[0])
    x, random, samples = np.r_[scan.x, plan.inputs.x], np.random.default_rng(1), []
    for _ in range(30):
        resampled = ResampledSet(scan.set.pdf, np.union1d(x, GRID), random.integers(1, 101, 100))
        pdf = SampledPdf(resampled, scan.set.sampled.basis, x)
        perturbations = [Perturbation(pdf, [bump], plan.rules) for bump in scan.set.bumps]
        groups = plan.subsets[:1]
        samples.append(evaluate_games(likelihood, perturbations, [0], groups, plan.pole_policy))
    spreads = np.std([sample.values[:, 0, :, 0] for sample in samples], axis=0, ddof=1)
    for part, band in {Part.FULL: scan.phi, Part.DIRECT: scan.direct}.items():
        assert 1 / 1.5 < np.median(band.amplitude_error[:, 0] / spreads[:, part]) < 1.5


def test_amplitude_errors_are_exact_for_quadratic_chi2():
    random = np.random.default_rng(0)
    gradient, factor = random.normal(size=8), random.normal(size=(8, 8))
    hessian = factor @ factor.T
    samples = random.uniform(0.5, 1.5, (1, 50, 2, 8)) * [[1], [-1]]
    values = samples[:, 0]
    interactions = hessian * values[..., None] * values[..., None, :]
    interactions += (gradient * values)[..., None] * np.eye(8)
    amplitudes = Amplitudes(values, samples)

    phi = samples[0] * (gradient + samples[0] @ hessian)
    actual = amplitudes.propagate_to_values(interactions[:, None], (0.5, -0.5))
    np.testing.assert_allclose(actual[0, 0], (phi[:, 0] - phi[:, 1]).std(axis=0) / 2)
    single = samples[0] * (gradient + samples[0] * hessian.diagonal())
    actual = amplitudes.propagate_to_single(single[None, None, 0])
    np.testing.assert_allclose(actual[0, 0], single.std(axis=0))
