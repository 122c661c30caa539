import numpy as np
import pandas as pd
import pytest

from shapcore import InputError
from toptag.training.classes import flag_matched
from toptag.training.datasets import make_folds, make_splits, select_classes
from toptag.training.settings import TrainingSettings


def split_table(table, **settings):
    return make_splits(table, TrainingSettings(**settings))


def list_test_entries(table, **settings):
    return split_table(table, **settings).test.get_column("entry")


def test_make_splits_keeps_every_event_in_one_split(table):
    splits = split_table(table, match="none")
    events = [set(jets.get_column("event")) for jets in splits]
    assert sum(map(len, events)) == len(set.union(*events)) == table["event"].nunique()
    assert [len(jets) / len(table) for jets in splits] == pytest.approx([0.6, 0.2, 0.2], abs=0.03)


def test_make_splits_depends_on_seed_but_not_on_order_or_matching(table):
    entries = list_test_entries(table)
    np.testing.assert_array_equal(list_test_entries(table[::-1]), entries)
    assert set(list_test_entries(table, match=0.6)) < set(entries)
    assert len(set(list_test_entries(table, seed=1)) & set(entries)) < 0.3 * len(entries)


def test_make_folds_tests_every_jet_once_with_disjoint_events(table):
    settings = TrainingSettings(match=None, cross_validation=4)
    folds = make_folds(table, settings)
    assert sorted(np.concatenate([splits.test.rows for splits in folds])) == list(range(len(table)))
    for splits, reversed_splits in zip(folds, make_folds(table[::-1], settings), strict=True):
        events = [set(jets.get_column("event")) for jets in splits]
        assert sum(map(len, events)) == len(set.union(*events)) == table["event"].nunique()
        assert [set(jets.get_column("event")) for jets in reversed_splits] == events


def test_select_classes_with_background_list_omits_other_labels(table):
    table["label"] = np.resize(["W", "gluon", "quark", "photon"], len(table))
    jets = select_classes(table, background="gluon,quark", signal="W")
    assert set(jets[jets.signal].get_column("label")) == {"W"}
    assert set(jets[~jets.signal].get_column("label")) == {"gluon", "quark"}


def test_select_classes_matches_every_decaying_particle(table):
    table["label"] = np.resize(["top", "W", "gluon"], len(table))
    table["max_quark_dr"] = np.linspace(0, 2, len(table))
    jets = select_classes(table, match=0.6, classes=["gluon", "top", "W"])
    expected = table.query("label == 'gluon' or max_quark_dr < 0.6")
    assert sorted(jets.rows) == list(expected.index)
    assert list(np.take(jets.class_names, jets.class_index)) == list(jets.get_column("label"))


def test_select_classes_keeps_background_file_without_truth(table):
    table["label"] = table["label"].replace("gluon", "W")
    assert (~select_classes(table, match=0.6).signal).sum() == (table["label"] == "W").sum()


@pytest.mark.parametrize(
    ("settings", "radius", "expected"),
    [
        ({}, 0.8, 0.8),
        ({}, None, 1.0),
        ({"match": 1.0}, 0.8, 1.0),
        ({"match": "none"}, 0.8, None),
        ({"classes": "gluon,w"}, 0.4, 0.4),
        ({"signal": "quark"}, 0.8, None),
    ],
)
def test_match_defaults_to_radius(settings, radius, expected):
    assert TrainingSettings(**settings).with_default_match(radius).match == expected


def test_selection_applies_to_all_splits(table):
    splits = split_table(table, match=None, selection="mass > 0.5")
    rows = np.concatenate([jets.rows for jets in splits])
    assert sorted(rows) == list(np.flatnonzero(table["mass"] > 0.5))


def test_negative_weights_need_policy_and_keep_sign_in_test_split(table):
    table.loc[::10, "weight"] = -1.0
    with pytest.raises(InputError, match=r"made\.root: negative weights \(300 of 3000"):
        split_table(table, match=None)
    dropped = split_table(table, negative_weights="drop")
    absolute = split_table(table, negative_weights="absolute")
    assert dropped.train.weight.min() == absolute.validation.weight.min() == 1
    assert len(dropped.train) < len(absolute.train)
    assert dropped.test.weight.min() == absolute.test.weight.min() == -1


@pytest.mark.parametrize("settings", [{}, {"classes": "top,gluon"}])
def test_reweight_pt_equalizes_mean_pt(table, settings):
    def measure_pt_difference(jets):
        classes = jets[jets.class_index == 0], jets[jets.class_index == 1]
        first, second = (np.average(c.get_column("jet_pt"), weights=c.weight) for c in classes)
        return abs(first - second)

    reweighted = split_table(table, reweight_pt=True, **settings).train
    assert measure_pt_difference(reweighted) < 0.2 * measure_pt_difference(split_table(table).train)
    assert set(reweighted.weight[reweighted.get_column("label") == "top"]) == {1}


@pytest.mark.parametrize("reweight_pt", [False, True])
@pytest.mark.parametrize("shift", [500, 100, -200])
def test_make_splits_rejects_disjoint_pt_spectra(table, shift, reweight_pt):
    table.loc[table["label"] == "top", "jet_pt"] += shift
    with pytest.raises(InputError, match="pT spectra do not overlap"):
        split_table(table, reweight_pt=reweight_pt)


def test_make_splits_accepts_wider_background_only_with_reweighting(table):
    is_gluon = table["label"] == "gluon"
    table.loc[is_gluon, "jet_pt"] = np.linspace(400, 800, is_gluon.sum())
    with pytest.raises(InputError, match="pT spectra do not overlap"):
        split_table(table)
    assert len(split_table(table, reweight_pt=True).test)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"label": None}, {}, "no label; run `toptag features` with --label"),
        ({"label": "top"}, {}, "no background jets"),
        ({}, {"background": "gluon,quark"}, "no jets labeled quark, only gluon, top.*--background"),
        ({}, {"signal": "H"}, "no jets labeled H, only gluon, top.*--signal"),
        ({"max_quark_dr": np.nan}, {}, "use --match none"),
        ({}, {"match": 1e-6}, "has 0 top jets, too few"),
        ({}, {"match": 0.005, "cross_validation": 5}, "top jets, too few"),
        ({}, {"selection": "mass > 100"}, "no jet passes 'mass > 100'"),
        ({}, {"selection": "label == 'top'"}, "no background jet passes"),
        ({"jet_pt": np.nan}, {"reweight_pt": True}, "no column jet_pt"),
        ({"weight": 0.0}, {}, "weights sum to 0"),
        ({"weight": np.geomspace(1, 1e300, 3000) ** 0.5}, {}, "so unevenly weighted"),
    ],
)
def test_make_folds_rejects_unusable_jets(table, columns, settings, message):
    with pytest.raises(InputError, match=message):
        make_folds(table.assign(**columns), TrainingSettings(**settings))


def test_flag_matched_label_variant_is_matched():
    assert TrainingSettings(signal="Higgs").with_default_match(0.8).match == 0.8
    labels, distances = ["Higgs", "Higgs", "Wboson", "gluon"], [0.3, 2, 2, np.nan]
    table = pd.DataFrame({"label": labels, "source": "jets", "max_quark_dr": distances})
    assert flag_matched(table, ["Higgs"], 0.8).tolist() == [True, False, False, True]
