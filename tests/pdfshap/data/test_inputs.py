from dataclasses import replace

import numpy as np
import pytest
import yaml

from pdfshap import starter
from pdfshap.data.catalog import resolve_dataset
from pdfshap.data.commondata import load_measurement
from pdfshap.data.inputs import load_inputs
from pdfshap.data.settings import InputSettings
from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config

STARTER_PDF = str(starter.CONFIG.with_name(starter.PDF_NAME))
THEORY = starter.CONFIG.with_name("theory")
HERA = {"dataset": "HERA_CC_318GEV_EP-SIGMARED", "variant": "legacy"}


def load(**settings):
    return load_inputs(load_config(InputSettings, settings))


def load_hera(entry=None, **settings):
    return load(theory=THEORY, dataset_inputs=[HERA | (entry or {})], **settings)


def build_matrix(inputs):
    (block,) = inputs.build_blocks()
    return block.covariance


def compute_chi2(blocks, residuals):
    return sum(np.sum(np.linalg.solve(b.cholesky, residuals[b.points]) ** 2) for b in blocks)


@pytest.fixture(scope="module")
def reference_inputs(reference_settings):
    return load(**reference_settings)


@pytest.fixture
def measurement(make_table):
    path, _ = make_table("own", bins=2)
    return {"name": "MINE", "values": [1, 2], "covariance": [[2, 1], [1, 2]], "fk_table": path}


def test_data_cuts_and_covariance_match_validphys(reference_inputs, reference_predictions):
    for number, dataset in enumerate(reference_inputs.datasets):
        expected = reference_predictions["datasets"][dataset.name]
        (block,) = reference_inputs.build_blocks([number])
        assert dataset.kept.tolist() == expected["kept"]
        np.testing.assert_allclose(dataset.values, expected["data"], rtol=1e-12)
        np.testing.assert_allclose(block.covariance.diagonal() ** 0.5, expected["sigma"], 1e-12)
        assert np.linalg.slogdet(block.covariance)[1] == pytest.approx(expected["logdet_cov"])
    assert len(reference_inputs.values) == 3745


@pytest.mark.parametrize("name", ["NNPDF40_nnlo_as_01180", "nnpdf40-like", "CT18NNLO"])
def test_predictions_and_chi2_match_validphys(reference_inputs, reference_predictions, name):
    (prediction,) = reference_inputs.predict(reference_inputs.load_pdf(name))
    expected = [entry["prediction"][name] for entry in reference_predictions["datasets"].values()]
    np.testing.assert_allclose(prediction, np.concatenate(expected), rtol=1e-11)
    total = compute_chi2(reference_inputs.build_blocks(), prediction - reference_inputs.values)
    assert total == pytest.approx(reference_predictions["total"]["chi2"][name], rel=1e-10)


def test_weight_divides_covariance():
    np.testing.assert_allclose(
        4 * build_matrix(load_hera({"weight": 4})), build_matrix(load_hera())
    )


def test_t0_scales_multiplicative_uncertainties_to_prediction():
    inputs, data = (
        load_hera(t0=STARTER_PDF),
        load_measurement(resolve_dataset(HERA["dataset"], ("legacy",))),
    )
    (prediction,) = inputs.predict(inputs.load_pdf(STARTER_PDF))
    squares, relative = data.uncertainties.sizes**2, data.uncertainties.multiplicative
    expected = squares @ ~relative + squares @ relative * (prediction / data.values) ** 2
    np.testing.assert_allclose(build_matrix(inputs).diagonal(), expected)
    assert not np.allclose(expected, build_matrix(load_hera()).diagonal())


def test_theory_covariance_is_added_and_reloaded_after_change(tmp_path):
    plain, path = build_matrix(load_hera()), tmp_path / "theory.npy"
    for size in (1e-3, 2e-3):
        np.save(path, np.full_like(plain, size))
        np.testing.assert_allclose(build_matrix(load_hera(theory_covariance=path)), plain + size)
    np.save(path, np.eye(3))
    with pytest.raises(InputError, match="is 3 × 3, for 39 points"):
        load_hera(theory_covariance=path)


def test_digests_depend_on_all_that_changes_chi2(measurement):
    variations = [
        load_hera(),
        load_hera({"weight": 2}),
        load_hera({"cuts": {"Q2": {"min": 1000}}}),
        load_hera(t0=STARTER_PDF),
        load_hera(measurements=[measurement]),
        load_hera(measurements=[measurement | {"values": [1, 3]}]),
        load_hera(measurements=[measurement | {"covariance": np.eye(2)}]),
    ]
    assert len({str(inputs.digests) for inputs in variations}) == len(variations)
    assert load_hera({"frac": 0.5}).digests == variations[0].digests


def test_own_measurement_reads_files_relative_to_config(make_table, make_set, tmp_path):
    (_, above), (_, below) = make_table("above", bins=2), make_table("below", bins=2)
    (tmp_path / "values.txt").write_text("1.5\n2.5\n")
    (tmp_path / "covariance.csv").write_text("2,1\n1,2\n")
    measurement = {"name": "MINE", "values": "values.txt", "covariance": "covariance.csv"}
    measurement |= {"fk_table": ["above.pineappl.lz4", "below.pineappl.lz4"], "operation": "ratio"}
    config = {"theory": str(THEORY), "dataset_inputs": [HERA], "measurements": [measurement]}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    inputs = load_inputs(load_config(InputSettings, tmp_path / "config.yaml"))
    shape = np.outer([40, 5], 1 - np.log(above.x))  # Σ and g of the toy set
    expected = np.sum(above.weights * shape, (1, 2)) / np.sum(below.weights * shape, (1, 2))
    (prediction,) = inputs.predict(inputs.load_pdf(str(make_set())))
    np.testing.assert_allclose(prediction[inputs.slices[1]], expected, rtol=1e-4)
    assert inputs.values[-2:].tolist() == [1.5, 2.5]
    assert inputs.build_blocks()[1].covariance.tolist() == [[2, 1], [1, 2]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "MINE: the covariance is not positive"),
        ({"covariance": [[2, 0], [1, 2]]}, "not symmetric"),
        ({"covariance": [[2], [1, 2]]}, "differ in length"),
        ({"values": [1], "covariance": [[1]]}, "has 2 bins, but MINE has 1 values"),
        ({"values": "absent.txt"}, "no such file"),
        ({"fk_table": "absent.pineappl.lz4"}, "is missing"),
        ({"grid": "other.pineappl.lz4"}, "exactly one of the keys fk_table and grid"),
        ({"operation": "ration"}, "did you mean 'RATIO'"),
    ],
)
def test_invalid_measurement_is_rejected(measurement, change, cause):
    with pytest.raises(InputError, match=cause):
        load(measurements=[measurement | change]).build_blocks()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dataset_inputs": [{"dataset": "LHCB_Z0_7TEV_DIELECTRON_Y"}]}, r"7TEV.*lz4 is missing"),
        ({"dataset_inputs": [HERA | {"cfac": ["QCD"]}]}, "remove QCD from `cfac`"),
        ({"dataset_inputs": [HERA | {"cuts": {"Q2": [1, 2]}}]}, "cuts: write none"),
        ({"dataset_inputs": [HERA | {"cuts": {"Q2": {"mim": 1}}}]}, "did you mean 'min'"),
        ({"dataset_inputs": [HERA | {"varient": "legacy"}]}, "did you mean 'variant'"),
        ({"dataset_inputs": [HERA, HERA]}, "listed more than once"),
        ({"dataset_inputs": [HERA, {"dataset": "HERACOMBCCEP"}]}, "the same data set"),
        ({"dataset_inputs": []}, "no data"),
        (
            {"dataset_inputs": [{"dataset": f"LHCB_Z0_{e}TEV_DIELECTRON_Y"} for e in (7, 8)]},
            r"1 more; .*exclude: \[LHCB_Z0_7TEV_DIELECTRON_Y, LHCB_Z0_8TEV_DIELECTRON_Y\]$",
        ),
        ({"theory": None}, "'theory' is missing"),
        ({"theory": THEORY.parent}, "has no fastkernel/"),
        ({"q0": 1.0}, "Q0 = 1 GeV"),
    ],
)
def test_invalid_config_is_rejected(change, cause):
    with pytest.raises(InputError, match=cause):
        load(**{"theory": THEORY, "dataset_inputs": [HERA]} | change)


@pytest.mark.parametrize(
    ("given", "theory_id"),
    [
        ({"theory": 708}, 708),
        ({"theory": "708"}, 708),
        ({"theory": "tables/theory_40000000"}, 40000000),
        ({"theory": "tables/mine"}, None),
        ({"theory": "tables/theory_1", "cuts": {"theory_id": 708}}, 708),
    ],
)
def test_theory_id_is_inferred_or_given(given, theory_id):
    assert load_config(InputSettings, given).theory_id == theory_id


def test_load_pdf_allows_one_decade_of_extrapolation(measurement, make_set):
    inputs = load(measurements=[measurement])
    assert inputs.predict(inputs.load_pdf(str(make_set("near", x_min=0.02)))).all()
    with pytest.raises(InputError, match=r"x = 0\.01 is outside the grid of far.*FK tables"):
        inputs.load_pdf(str(make_set("far", XMin=0.2)))


def test_load_pdf_rejects_photon_only_if_tables_use_it(measurement, make_set, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pdfshap.pdfs.writing.FLAVOR_IDS", (-3, -2, -1, 1, 2, 3, 4, 21, 22))
        qed = str(make_set("qed"))
    inputs = load(measurements=[measurement])
    with_photon = replace(inputs, photon_datasets=("MINE",))
    assert inputs.load_pdf(qed).has_photon()
    assert not with_photon.load_pdf(STARTER_PDF).has_photon()
    with pytest.raises(InputError, match="qed: has a photon, which MINE depends on"):
        with_photon.load_pdf(qed)


def test_q0_alone_gives_empty_inputs():
    inputs = load(q0=1.65)
    assert (inputs.values.size, inputs.x.size, inputs.build_blocks()) == (0, 0, [])
    assert inputs.predict(inputs.load_pdf(STARTER_PDF)).shape == (1, 0)


def test_covariance_description_names_datasets_without_theory_covariance(measurement, tmp_path):
    path = tmp_path / "theory.csv"
    path.write_text("group,,,A,A\ndataset,,,MINE,MINE\nid,,,0,1\nA,MINE,0,1,0\nA,MINE,1,0,1\n")
    inputs = load_hera(measurements=[measurement], theory_covariance=path)
    assert inputs.covariance_description == (
        "experimental covariance plus the theory covariance theory.csv, "
        f"which lacks {HERA['dataset']}"
    )


def test_cuts_description_names_validphys_version():
    assert load_hera().cuts_description.startswith("standard cuts of validphys")
    assert load_hera(cuts={"q2min": 500}).cuts_description.startswith("modified standard cuts")
    assert not load_hera({"cuts": "none"}).cuts_description
