"""Input tables, with XGBoost's conversions as the reference."""

import json

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import shap
import xgboost

from shapcore import InputError, TreeExplainer

NAMES = ["mass", "tau32", "C2", "D2", "N2", "M2"]


@pytest.fixture(scope="module")
def frame(rows):
    return pd.DataFrame(rows, columns=NAMES)


@pytest.fixture(scope="module")
def named(train, frame, target):
    return train(frame, target)


def test_table_values_at_thresholds_match_margin(assert_additive, booster, predict_margin, rows):
    probes = []
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"][
        "trees"
    ]:
        for node in np.flatnonzero(np.array(tree["left_children"]) >= 0)[:7]:
            cut = np.float32(tree["split_conditions"][node])
            steps = np.nextafter(cut, np.float32([-np.inf, np.inf]))
            for value in (cut, *steps, *np.nextafter(float(cut), [-np.inf, np.inf])):
                probe = rows[:8].astype(float)
                probe[:, tree["split_indices"][node]] = value
                probes.append(probe)
    probes = np.concatenate(probes)
    assert_additive(booster, probes, predict_margin(booster, probes))


def test_table_nan_gets_attribution(train):
    rows = np.tile([[np.nan], [0], [1], [2]], (20, 1))
    model = train(rows, np.isnan(rows), rounds=1, eta=1, reg_lambda=0)
    np.testing.assert_allclose(TreeExplainer(model).shap_values([np.nan]), [0.75])
    np.testing.assert_allclose(TreeExplainer(model, [[np.nan]]).shap_values([1]), [-1])


def test_table_missing_sentinel_is_read_as_nan(assert_additive, rows, target, tmp_path):
    filled = np.nan_to_num(rows, nan=-999)
    model = xgboost.XGBRegressor(n_estimators=5, missing=-999, n_jobs=1).fit(filled, target)
    model.save_model(tmp_path / "model.json")
    assert_additive(model, filled, model.predict(filled))
    assert_additive(tmp_path / "model.json", filled, model.predict(filled), missing=-999)
    np.testing.assert_array_equal(TreeExplainer(model)(filled).data, rows)
    assert (filled == -999).any()


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e300])
def test_table_infinity_raises(named, frame, value):
    corrupted = frame.astype(float).assign(D2=value)
    with pytest.raises(InputError, match="column 'D2' of X is infinite"):
        TreeExplainer(named).shap_values(corrupted)
    with pytest.raises(InputError, match="column 3 of the background is infinite"):
        TreeExplainer(named, corrupted.to_numpy())


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_numpy(float),
        lambda frame: np.asfortranarray(frame.to_numpy()),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: np.ma.array(frame.fillna(7).to_numpy(), mask=frame.isna()),
        lambda frame: frame.to_records(index=False),
        lambda frame: frame.to_dict("series"),
        lambda frame: frame.astype("Float32"),
        lambda frame: frame.astype(object),
        lambda frame: frame.set_axis(range(6), axis=1),
        lambda frame: frame.set_axis(frame.index[::-1]),
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pa.table(frame.set_axis(frame.index.astype(str))),
        lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
        xgboost.DMatrix,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: ak.from_arrow(pa.table(frame)),
        lambda frame: ak.Array({name: column.to_numpy() for name, column in frame.items()}),
        lambda frame: scipy.sparse.csc_array(frame.fillna(0).to_numpy()),
        lambda frame: scipy.sparse.dok_array(frame.fillna(0).to_numpy()),
    ],
)
def test_table_any_type_gives_same_result(named, frame, rows, convert):
    expected = TreeExplainer(named, rows[:50])(rows)
    actual = TreeExplainer(named, convert(frame[:50]))(convert(frame))
    np.testing.assert_array_equal(actual.values, expected.values)
    np.testing.assert_array_equal(np.array(actual.data, float), rows)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_table_reordered_columns_keep_their_order(named, frame, convert):
    order = [3, 0, 5, 1, 2, 4]
    plain = TreeExplainer(named, frame[:50])
    explainer = TreeExplainer(named, convert(frame.iloc[:50, ::-1]))
    shuffled = convert(frame.iloc[:, order])
    assert explainer(shuffled).feature_names == [NAMES[k] for k in order]
    np.testing.assert_array_equal(explainer(shuffled).values, plain.shap_values(frame)[:, order])
    for method in ("shap_interaction_values", "mean_abs_interactions"):
        expected = getattr(plain, method)(frame)[..., order, :][..., order]
        np.testing.assert_array_equal(getattr(explainer, method)(shuffled), expected)


def test_background_masker_is_matched_by_name(named, frame):
    masker = shap.maskers.Independent(frame.iloc[:50, ::-1])
    assert (
        TreeExplainer(named, masker).expected_value
        == TreeExplainer(named, frame[:50]).expected_value
    )


def test_table_unnamed_model_follows_feature_names(booster, frame):
    reverse = frame[NAMES[::-1]]
    explainer = TreeExplainer(booster, reverse[:50], feature_names=NAMES)
    expected = TreeExplainer(booster, frame[:50]).shap_values(frame)
    np.testing.assert_array_equal(explainer.shap_values(reverse)[:, ::-1], expected)
    with pytest.raises(InputError, match="order their columns differently"):
        TreeExplainer(booster, reverse[:50]).shap_values(frame)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_array, scipy.sparse.dok_array])
def test_table_sparse_vector_is_one_row(booster, rows, convert):
    index = np.isnan(rows).any(axis=1).argmax()
    explain, vector = TreeExplainer(booster).shap_values, convert(np.nan_to_num(rows))[index]
    np.testing.assert_array_equal(explain(vector), explain(rows[index]), strict=True)


def test_table_dictionary_of_scalars_is_one_row(named, frame):
    explain = TreeExplainer(named).shap_values
    np.testing.assert_array_equal(explain(frame.iloc[0].to_dict()), explain(frame)[0])


def test_table_extra_columns_get_zero(named, frame):
    explainer, wider = TreeExplainer(named), frame.assign(label="top", weight=np.inf)
    expected = np.pad(explainer.shap_interaction_values(frame), [(0, 0), (0, 2), (0, 2)])
    np.testing.assert_array_equal(explainer.shap_interaction_values(wider), expected)
    assert not explainer(wider).values[:, 6:].any()


def test_table_vector_for_one_feature_is_column(
    assert_additive, train, predict_margin, frame, target
):
    model = train(frame["C2"], target)
    for column in (frame["C2"], frame["C2"].to_numpy(), pl.from_pandas(frame)["C2"]):
        assert_additive(model, column, predict_margin(model, frame["C2"]))
    assert TreeExplainer(model).shap_values([0.5]).shape == (1,)
    with pytest.raises(InputError, match="did you mean 'c2'"):
        TreeExplainer(model).shap_values({"c2": 0.5, "mass": 1})


def test_table_nullable_booleans_match_margin(
    assert_additive, train, predict_margin, frame, target
):
    flagged = frame.assign(mass=(frame["mass"] > 0).astype("boolean").mask(frame["mass"].isna()))
    model = train(flagged, target)
    assert_additive(model, pa.table(flagged), predict_margin(model, flagged))


def test_table_one_or_no_rows_has_matching_shape(named, frame):
    for explainer in (TreeExplainer(named), TreeExplainer(named, frame)):
        expected = explainer.shap_values(frame[:1])[0]
        np.testing.assert_array_equal(explainer.shap_values(frame.iloc[0, ::-1])[::-1], expected)
        assert explainer(frame.iloc[0]).shape == (6,)
        assert explainer.shap_values(frame[:0]).shape == (0, 6)
        assert explainer.shap_interaction_values(frame[:0]).shape == (0, 6, 6)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda frame: frame.drop(columns=["C2", "M2"]), "lacks the model's columns 'C2', 'M2'"),
        (lambda frame: frame.rename(columns={"mass": "Mass"}), "did you mean 'Mass'"),
        (lambda frame: frame[[*NAMES, "C2"]], "duplicate columns 'C2'"),
        (lambda frame: frame.to_numpy()[:, :5], "5 columns, but the model has 6"),
        (lambda frame: frame.assign(C2="high"), "column 'C2' of X has type"),
        (lambda frame: frame.astype({"C2": "category"}), "column 'C2' of X has type category"),
        (lambda frame: frame.to_numpy()[None], "give numbers as"),
        (lambda frame: "jets.parquet", "give numbers as"),
        (lambda frame: [[1, 2], [3]], "unequal length"),
        (lambda frame: frame.to_dict("records"), "list of records"),
        (xgboost.QuantileDMatrix, "pass the table it was made from"),
    ],
)
def test_table_invalid_input_raises(named, frame, corrupt, message):
    with pytest.raises(InputError, match=message):
        TreeExplainer(named).shap_values(corrupt(frame))


@pytest.fixture(scope="module")
def particles():
    """A frame with text and integer categories, too many for one machine word, and a target."""
    random = np.random.default_rng(0)
    cell, pdg = random.integers(150, size=2000), random.choice([-11, 13, 211], 2000)
    frame = pd.DataFrame({"pt": random.normal(size=2000), "pdg": pd.Categorical(pdg)})
    frame["cell"] = pd.Categorical([f"cell {k}" if k else None for k in cell])
    return frame, random.normal(size=150)[cell] * frame["pt"] + (pdg == 13) + cell % 3


@pytest.mark.parametrize("one_hot", [1, 1000])
def test_categories_array_of_codes_matches_enumeration(
    assert_additive, assert_matches_enumeration, train, particles, one_hot
):
    frame, target = particles
    model = train(frame, target, max_cat_to_onehot=one_hot)
    codes = np.c_[frame["pt"], frame["pdg"].cat.codes, frame["cell"].cat.codes][:200]
    codes[:7, 2] = [np.nan, -1, -0.5, 2.7, 149, 500, 3e9]
    assert_additive(model, codes, model.inplace_predict(codes))
    assert_matches_enumeration(model, codes[:10])
    assert_matches_enumeration(model, codes[:10], codes[:30])


def test_categories_reordered_are_matched_by_label(
    assert_additive, train, predict_margin, particles
):
    frame, target = particles
    model, part = train(frame, target), frame[frame["pdg"] != -11][:200]
    other = part.assign(
        pdg=part["pdg"].cat.remove_unused_categories(),
        cell=part["cell"].cat.reorder_categories(part["cell"].cat.categories[::-1]),
    )
    for table in (part, other, pa.table(other).select([2, 1, 0]), other.astype({"cell": object})):
        assert_additive(model, table, predict_margin(model, part))
    assert_additive(
        model, xgboost.DMatrix(other, enable_categorical=True), predict_margin(model, part)
    )
    with pytest.raises(InputError, match="column 'cell' of X has the category 'gap'"):
        TreeExplainer(model).shap_values(part.assign(cell="gap"))
    with pytest.raises(InputError, match="could be labels or codes"):
        TreeExplainer(model).shap_values(part.astype({"pdg": int}))


def test_categories_unsigned_labels_match_margin(assert_additive, train, predict_margin):
    frame = pd.DataFrame({"cell": pd.Categorical(np.uint16([1, 40_000, 65_535] * 20))})
    model = train(frame, np.arange(60) % 3)
    assert_additive(model, frame, predict_margin(model, frame))


def test_categories_non_ascii_labels_match_margin(assert_additive, train, predict_margin):
    frame = pd.DataFrame({"lepton": pd.Categorical(["μ", "τ", "e"] * 20, ["μ", "τ", "e"])})
    model = train(frame, np.arange(60) % 3)
    assert_additive(model, frame, predict_margin(model, frame))


def test_categories_missing_sentinel_applies_only_to_arrays(assert_additive):
    frame = pd.DataFrame({"cell": pd.Categorical(["a", "b", "c"] * 20)})
    model = xgboost.XGBRegressor(n_estimators=3, missing=0, enable_categorical=True, n_jobs=1)
    model.fit(frame, np.arange(60) % 3)
    reordered = frame.assign(cell=frame.cell.cat.reorder_categories(["c", "a", "b"]))
    for table in (frame, reordered, np.arange(3.0)[:, None]):
        assert_additive(model, table, model.predict(table))


def test_categories_truncated_by_old_xgboost_raise(train, tmp_path):
    frame = pd.DataFrame({"lepton": pd.Categorical(["e", "μ"] * 20)})
    document = json.loads(train(frame, np.arange(40) % 2).save_raw("json"))
    document["version"] = [3, 2, 0]
    encoding = {"offsets": [0, 1, 2], "values": [101, -50]}
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"] = [encoding]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"'lepton'.*XGBoost 3\.1 to 3\.3 truncate"):
        TreeExplainer(path).shap_values(frame)
    assert np.diff(TreeExplainer(path).shap_values([[0], [1]]), axis=0) > 0.5


def _explain_channels(train, labels):
    frame = pd.DataFrame({"x": 0.0, "channel": pd.Categorical(labels * 20, labels)})
    explainer = TreeExplainer(train(frame, np.arange(len(frame)) % len(labels)))
    return frame, explainer, explainer.shap_values(frame)


@pytest.mark.parametrize("labels", [["ee", "emu", "mumu", "τ"], ["ee", "eμ", "μμ"]])
def test_categories_non_ascii_single_rows_match_table(train, labels):
    frame, explainer, expected = _explain_channels(train, labels)
    assert len(np.unique(expected[:, 1])) == len(labels)
    for i in range(len(labels) - 1):
        np.testing.assert_allclose(explainer.shap_values(frame.iloc[i]), expected[i])
    reordered = frame.assign(channel=frame.channel.cat.reorder_categories(labels[::-1]))
    np.testing.assert_allclose(explainer.shap_values(reordered), expected)
    with pytest.raises(InputError, match="'other', which the model does not list"):
        explainer.shap_values({"x": 0.0, "channel": "other"})
