"""`toptag attribute` and `toptag distill`."""

from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit, logit
from sklearn.metrics import r2_score
from typer.testing import CliRunner

import toptag
from shapcore import InputError
from toptag.cli import app
from toptag.demo import DATA
from toptag.explanation.attribution.table import match_subjets

SMALL_GAME = {"subjets": 3, "constituent_budget": 0}


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_attribute_command_equals_python_call(network, jet_tagger, jet_file, jets, tmp_path):
    options = ["--subjets=3", "--max-entries=40", "--set=shard_size=15", "--jobs=2"]
    arguments = [network.path, jet_file, "--compare", jet_tagger.directory, "--out", tmp_path]
    run_command("attribute", *arguments, *options, "--set=constituent_budget=10")
    table = pd.read_parquet(tmp_path / "attribution.parquet")
    for prefix, model in (("", network.path), ("second_", jet_tagger)):
        expected = toptag.attribute_subjets(model, jets, 3)
        np.testing.assert_allclose(np.stack(table[f"{prefix}values"]), expected.values, atol=1e-6)
    means = pd.read_csv(tmp_path / "tables/by_rank.csv").groupby("label").first()
    values = np.stack(table["values"][table["label"] == "top"])
    assert means.loc["top", "subjet 2"] == pytest.approx(values[:, 1].mean())
    assert means.loc["top", "subjet 2 error"] == pytest.approx(
        values[:, 1].std() / len(values) ** 0.5
    )
    assert "Both models" in (tmp_path / "report.html").read_text()


def test_attribute_resumes_after_failure_and_rejects_other_model(jet_file, tmp_path):
    marker_file, output_directory = str(tmp_path / "fails"), str(tmp_path / "out")

    def count_constituents(parts):
        has_shard = any(Path(output_directory).glob("_shards/*.parquet"))
        return ak.num(parts) * (np.nan if Path(marker_file).exists() and has_shard else 1)

    def attribute(model):
        config = SMALL_GAME | {"max_entries": 12, "shard_size": 6}
        return toptag.attribute_sample(model, jet_file, tmp_path / "out", config=config, jobs=1)

    Path(marker_file).touch()
    with pytest.raises(InputError, match=r"nan for .*jets\.parquet: entry 6, coalition"):
        attribute(count_constituents)
    with pytest.raises(InputError, match="model 1 differs"):
        attribute(ak.num)
    Path(marker_file).unlink()
    table = pd.read_parquet(attribute(count_constituents).path)
    assert table["entry"].tolist() == list(range(12))
    assert table["score"].tolist() == table["n"].tolist()


def test_attribute_shares_score_among_decay_quarks(jet_tagger, tmp_path):
    config = {"constituent_budget": 0, "jets": {"pt_min": 460, "pt_max": 650}}
    result = toptag.attribute_sample(
        jet_tagger, DATA / "top.root", tmp_path, label="top", config=config
    )
    table = pd.read_parquet(result.path)
    origins, values = np.stack(table["subjet_origin"]), np.stack(table["values"])
    is_matched = origins[:, 0] >= 0
    assert (table["max_quark_dr"][is_matched] < 1.25).all()
    assert ((origins[is_matched] == 1).sum(axis=1) == 1).all()
    shares = result.labels["top"].profiles[0].origin_shares
    assert shares[1].value == pytest.approx(values[origins == 1].sum() / values[is_matched].sum())
    assert sum(share.value for share in shares.values()) == pytest.approx(1)
    assert len(result.examples[0].quarks) == 3


def test_match_subjets_requires_separate_b_and_contained_quarks():
    eta, phi = np.tile([0, 0.5, 0, -0.5], (4, 1)), np.tile([3.1, 3.1, 2.5, 2.5], (4, 1))
    missing = [np.nan, np.nan]
    quarks = np.array([
        [[0.5, -3.1], [0, 3], [0, 2.5]],
        [[0.5, 3.1], [0.45, 3.1], [0, 2.5]],
        [[0.5, 3.1], [0, 3], [0, 1]],
        [[0.5, 3.1], [0, 3], missing],
    ])  # fmt: skip
    origins = match_subjets(eta, phi, quarks, np.array([True, True, True, False]))
    assert origins.tolist() == [[2, 1, 2, 0], [-1] * 4, [-1] * 4, [2, 2, 0, 0]]


def test_file_gives_particle_type_and_track_variables(make_network, reference_data, tmp_path):
    path = reference_data / "jets/public/JetClassII_example.parquet"
    stored = ak.from_parquet(path)[:10]
    names = ["deta", "dphi", "charge", "d0err", "dzerr", "isPhoton", "isChargedHadron"]
    names += ["isNeutralHadron", "isElectron", "isMuon"]
    expected = {f"part_{name}": stored[f"part_{name}"] for name in names}
    expected |= {f"part_{name}": np.tanh(stored[f"part_{name}val"]) for name in ("d0", "dz")}
    expected["part_logerel"] = np.log(stored.part_energy / ak.sum(stored.part_energy, axis=1))
    network = make_network(tmp_path, list(expected), scale=2)
    config = SMALL_GAME | {"max_entries": 10}
    result = toptag.attribute_sample(network.path, path, tmp_path / "out", config=config)
    order = ak.argsort(-np.hypot(stored.part_px, stored.part_py))
    scores = [
        network.score_variables(
            np.transpose([ak.to_numpy(v[order][jet]) for v in expected.values()])
        )
        for jet in range(10)
    ]
    np.testing.assert_allclose(pd.read_parquet(result.path)["score"], scores, atol=1e-4)


def score_by_mass_and_multiplicity(parts):
    mass = toptag.compute_features(parts, "mass", jobs=1)["mass"].to_numpy()
    return expit(2 - np.abs(mass - 173) / 30 - (ak.to_numpy(ak.num(parts)) - 40) / 20)


def test_distill_finds_inputs_of_known_model_and_gives_tagger_run(jet_file, jet_tagger, tmp_path):
    config = {"features": "mass,tau21_b1", "candidates": "n,jet_phi", "trials": 2, "match": None}
    run = tmp_path / "run"
    result = toptag.distill_model(score_by_mass_and_multiplicity, jet_file, run, config=config)
    assert next(iter(result.group_shares)) == "jet mass"
    assert sum(s.value for s in result.group_shares.values()) == pytest.approx(
        result.r_squared.value
    )
    assert list(result.candidate_gains) == ["n", "jet_phi"]
    assert result.candidate_gains["n"].value > 0.6 * (1 - result.r_squared.value)

    scores = toptag.predict(run, jet_file)
    is_test = (scores["split"] == "test").to_numpy()
    constituents = ak.from_parquet(jet_file, columns=["pt", "eta", "phi"])
    target = logit(
        score_by_mass_and_multiplicity(ak.zip({n: constituents[n] for n in constituents.fields}))
    )[is_test]
    margin, is_top = (
        logit(scores["score"][is_test].to_numpy(float)),
        (scores["label"] == "top")[is_test].to_numpy(),
    )
    weight = np.where(is_top, 1 / is_top.sum(), 1 / (~is_top).sum())
    assert result.r_squared.value == pytest.approx(
        r2_score(target, margin, sample_weight=weight), abs=1e-4
    )
    orders = [np.greater.outer(score[is_top], score[~is_top]) for score in (target, margin)]
    assert result.pair_agreement.value == pytest.approx((orders[0] == orders[1]).mean(), abs=1e-3)

    assert "What the model has learned" in (run / "report.html").read_text()
    run_command("export", run, "--out", tmp_path / "tagger.onnx")
    assert "AUC" in run_command("compare", run, run)


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (score_by_mass_and_multiplicity, DATA / "top.root", "has events without a label"),
        (ak.num, DATA / "jets.parquet", "return a probability"),
    ],
)
def test_distill_rejects_unusable_input(model, inputs, message, tmp_path):
    with pytest.raises(InputError, match=message):
        toptag.distill_model(model, inputs, tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_distill_command_maps_network_classes_to_labels(network, jet_file, tmp_path):
    options = ["--signal=label_Tbqq", "--background=label_QCD", "--features=mass,n", "--trials=1"]
    output = run_command(
        "distill", network.path, jet_file, "--out", tmp_path, *options, "--set=candidates="
    )
    assert "R² = " in output
    training = toptag.Tagger.load(tmp_path).training
    assert (training.signal, training.background) == ("top", "gluon,quark")


def test_constant_model_has_no_excess_and_no_finding(tmp_path):
    result = toptag.attribute_sample(
        lambda parts: np.full(len(parts), 0.9),
        DATA / "top.root",
        tmp_path,
        label="top",
        config={"constituent_budget": 0},
    )
    (profile,) = result.labels["top"].profiles
    assert profile.origin_shares[1].value == pytest.approx(1 / 6)
    excesses = [*profile.excess_by_rank, *profile.excess_origin_shares.values()]
    np.testing.assert_allclose([excess.value for excess in excesses], 0, atol=1e-12)
    np.testing.assert_allclose(profile.interactions, 0, atol=1e-12)
    assert (tmp_path / "report.html").read_text().count("none differs significantly") == 2


def test_repeated_jets_count_once_in_averages(jet_file, tmp_path):
    table = pq.read_table(jet_file)[:60]
    pq.write_table(pa.concat_tables([table, table]), tmp_path / "twice.parquet")
    result = toptag.attribute_sample(
        ak.num, tmp_path / "twice.parquet", tmp_path / "out", config=SMALL_GAME
    )
    assert result.labels["top"].jet_count == table["label"].to_pylist().count("top")


def test_attribute_on_cluster_equals_local(network, jet_tagger, jet_file, scheduler, tmp_path):
    config = SMALL_GAME | {"max_entries": 8, "shard_size": 4}
    tables = []
    for name, address in {"local": None, "cluster": scheduler}.items():
        options = {"second_model": jet_tagger, "config": config, "scheduler": address}
        result = toptag.attribute_sample(network.path, jet_file, tmp_path / name, **options)
        tables.append(pd.read_parquet(result.path))
    pd.testing.assert_frame_equal(*tables)
