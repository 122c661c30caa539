import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from shapcore import InputError
from toptag.explanation.transfer import compute_shifts
from toptag.extraction.samples import open_samples


def compute_mean_margin(tagger, table):
    jets = table[table["label"] == "top"]
    return np.average(logit(tagger.score(jets)), weights=jets["weight"])


def test_shift_of_the_mass_is_attributed_to_it_and_adds_up(tagger, make_table):
    first, second = make_table(seed=1), make_table(seed=2).eval("mass = 1.15 * mass")
    shift = compute_shifts(tagger, *open_samples([first, second]), 1)["top"]
    expected = compute_mean_margin(tagger, second) - compute_mean_margin(tagger, first)
    assert shift.total.value == pytest.approx(expected, rel=1e-4)
    assert sum(part.value for part in shift.by_feature.values()) == pytest.approx(
        expected, rel=1e-4
    )
    name, part = next(iter(shift.by_feature.items()))
    assert name == "mass" and part.retraining_error > 0


def test_shift_from_the_training_table_uses_only_test_jets(tagger, make_table):
    shift = compute_shifts(tagger, *open_samples([make_table(), make_table(seed=1)]), 1)["top"]
    assert shift.jets[0] == tagger.performance.signal_jets


def test_shift_from_fitted_jets_alone_is_refused(tagger, make_table):
    table, test = make_table(), pd.read_parquet(tagger.directory / "test.parquet")
    fitted = table[~table["noise"].astype("f4").isin(test["noise"].astype("f4"))]
    with pytest.raises(InputError, match="not trained on"):
        compute_shifts(tagger, *open_samples([fitted, make_table(seed=1)]), 1)


def test_shift_with_matching_omits_unmatched_background_decays(train_on_table, make_table):
    def make_with_truth(seed):
        table = make_table(1000, seed, labels=("W", "top"))
        return table.assign(max_quark_dr=np.linspace(0, 2, len(table)))

    tagger, second = train_on_table(make_with_truth(0), match=1.0), make_with_truth(2)
    shifts = compute_shifts(tagger, *open_samples([make_with_truth(1), second]), 1)
    assert shifts["W"].jets[1] == len(second.query("label == 'W' and max_quark_dr < 1"))
