import numpy as np
import pytest
import yaml

from pdfshap.data.catalog import find_package_directory, resolve_dataset
from pdfshap.data.commondata import load_measurement, read_uncertainty_file
from pdfshap.data.settings import DatasetInput
from shapcore.errors import InputError

DEFINITIONS = """definitions:
  stat: {treatment: ADD, type: UNCORR}
  lumi: {treatment: MULT, type: LUMI}
"""


def load(dataset, **entry):
    entry = DatasetInput(dataset=dataset, **entry)
    return load_measurement(resolve_dataset(entry.dataset, entry.variant, entry.sys))


@pytest.mark.parametrize(
    "bins",
    [
        "\n- stat: 1e-3\n  lumi: -2\n- stat: 3.0\n  lumi: -2\n",
        "\n- stat: 1e-3\n  lumi: -2\n- lumi: -2\n  stat: 3.0\n",
        "\n- stat: '1e-3'\n  lumi: &same -2\n- stat: 3.0  # note\n  lumi: *same\n",
        " [{stat: 1e-3, lumi: -2}, {stat: 3, lumi: -2}]",
    ],
)
def test_read_uncertainty_file_is_independent_of_layout(tmp_path, bins):
    (tmp_path / "file.yaml").write_text(f"{DEFINITIONS}bins:{bins}")
    definitions, sizes = read_uncertainty_file(tmp_path / "file.yaml")
    assert [source["type"] for source in definitions] == ["UNCORR", "LUMI"]
    assert sizes.tolist() == [[1e-3, -2], [3, -2]]


def test_read_uncertainty_file_matches_yaml_on_real_files():
    files = sorted(find_package_directory().glob("commondata/[A-M]*/uncertainties*.yaml"))
    sample = [path for path in files if 100 < path.stat().st_size < 50_000][::8]
    assert len(sample) > 10
    for path in sample:
        bins = yaml.load(path.read_bytes(), yaml.CSafeLoader)["bins"]
        expected = [[float(point[source]) for source in bins[0]] for point in bins]
        np.testing.assert_array_equal(read_uncertainty_file(path)[1], expected)


def test_variant_replaces_only_listed_keys():
    plain, nuclear = (load("SLAC_NC_NOTFIXED_D_EM-F2", variant=v) for v in ("legacy", "legacy_dw"))
    np.testing.assert_array_equal(plain.values, nuclear.values)
    assert len(nuclear.uncertainties.types) > len(plain.uncertainties.types)
    assert plain.digest != nuclear.digest


def test_locate_tables_keeps_shifts_and_factors(tmp_path):
    (tmp_path / "fastkernel").mkdir()

    def locate_parts(name, variant):
        data = load(name, variant=variant)
        for table in data.theory["FK_tables"][0]:
            (tmp_path / "fastkernel" / f"{table}.pineappl.lz4").touch()
        return data.locate_tables(tmp_path, ()).operands[0]

    assert [p.shift for p in locate_parts("ATLAS_Z0J_8TEV_PT-M", "legacy_10")] == [0, 0, 0, 10, 10]
    assert len({p.factor for p in locate_parts("ATLAS_Z0_8TEV_LOWMASS_M-Y", "legacy")}) > 1


def test_variants_can_be_combined():
    name = "ATLAS_TTBAR_8TEV_LJ_DIF_YT-NORM"
    whole, parts = (
        load(name, variant="legacy"),
        load(name, variant=["legacy_data", "legacy_theory"]),
    )
    assert (parts.digest, parts.theory) == (whole.digest, whole.theory)


@pytest.mark.parametrize(
    ("old", "name", "variant"),
    [
        ({"dataset": "NMCPD_dw_ite"}, "NMC_NC_NOTFIXED_EM-F2", "legacy_dw"),
        ({"dataset": "LHCBZ940PB"}, "LHCB_Z0_7TEV_DIELECTRON_Y", None),
        ({"dataset": "CMSZDIFF12", "sys": 10}, "CMS_Z0J_8TEV_PT-Y", "legacy_10"),
    ],
)
def test_legacy_names_are_translated(old, name, variant):
    assert load(**old).digest == load(name, variant=variant).digest


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("HERA_CC_318GEV_EP-SIGMARED", ("HERA", "DIS CC")),
        ("NMC_NC_NOTFIXED_P_EM-SIGMARED", ("NMC", "DIS NC")),
        ("DYE906_Z0_120GEV_DW_PDXSECRATIO", ("DYE906", "DY NC")),
        ("CMS_TTBAR_7TEV_TOT_X-SEC", ("CMS", "TOP")),
    ],
)
def test_measurement_has_experiment_and_process(name, labels):
    data = load(name, variant="legacy")
    assert (data.experiment, data.process) == labels


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"dataset": "HERA_CC_318GEV_EP-SIGMARD"}, "did you mean 'HERA_CC_318GEV_EP-SIGMARED'"),
        ({"dataset": "NNPDF_POS_2P24GEV_F2U"}, "no such data set"),
        ({"dataset": "../commondata/NMC_NC_NOTFIXED_EM-F2"}, "no such data set"),
        ({"dataset": "NMC_NC_NOTFIXED_EM-F2", "variant": "legasy"}, "did you mean 'legacy'"),
        ({"dataset": "E143_NC_NOTFIXED_EP_G1"}, "is a polarized measurement"),
    ],
)
def test_unusable_name_is_rejected_with_hint(entry, message):
    with pytest.raises(InputError, match=message):
        load(**entry)
