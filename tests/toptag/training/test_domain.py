import numpy as np
import pandas as pd
import pytest

from shapcore import InputError
from toptag.training.domain import Domain

DOMAIN = Domain.from_pt(np.linspace(500, 600, 1000))


@pytest.mark.parametrize(
    ("pt", "message"),
    [
        ([550, 1100], "pT from 1100 to 1100, but the tagger was trained on 500 to 600 GeV; select"),
        ([300], "pT from 300 to 300"),
        ([510e3, 590e3], "appear to be in MeV"),
        ([0.55], "appear to be in TeV"),
    ],
)
def test_domain_rejects_other_pt_and_names_cause(pt, message):
    with pytest.raises(InputError, match=message):
        DOMAIN.require_inside(pd.DataFrame({"jet_pt": pt}), "new.parquet")


def test_domain_accepts_energy_scale_shift_and_empty_jets():
    DOMAIN.require_inside(pd.DataFrame({"jet_pt": [475, 630, 0, np.nan]}), "new.parquet")


def test_domain_of_falling_spectrum_covers_independent_samples():
    spectra = 500 * (1 + np.random.default_rng(0).pareto(5, (100, 2, 5000)))
    is_covered = [new.max() <= Domain.from_pt(trained).pt_limits[1] for trained, new in spectra]
    assert np.mean(is_covered) >= 0.95
