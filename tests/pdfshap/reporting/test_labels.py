from pathlib import Path

import pytest
import yaml
from matplotlib.mathtext import MathTextParser

from pdfshap.reporting.labels import format_dataset_label, format_dataset_labels

SCAN = Path(__file__).parents[3] / "configs" / "pdf" / "scan.yaml"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("HERA_NC_318GEV_EP-SIGMARED", "HERA NC 318 GeV $e^+p$"),
        ("BCDMS_NC_NOTFIXED_D_EM-F2", "BCDMS d $F_2$"),
        ("DYE906_Z0_120GEV_DW_PDXSECRATIO", "E906 DY d/p"),
        ("D0_WPWM_1P96TEV_ASY", "D0 W 1.96 TeV asymmetry"),
        ("MY_P_DATA", "MY_P_DATA"),
        ("cost in $", r"cost in \$"),
    ],
)
def test_dataset_label_is_readable_or_unchanged(name, expected):
    assert format_dataset_label(name) == expected


def test_labels_of_shipped_datasets_are_distinct_mathtext():
    names = [entry["dataset"] for entry in yaml.safe_load(SCAN.read_bytes())["dataset_inputs"]]
    labels = format_dataset_labels(names)
    assert len(set(labels)) == len(names)
    assert set(labels).isdisjoint(names)
    MathTextParser("path").parse(" ".join(labels))


def test_datasets_with_equal_labels_keep_their_names():
    names = ["CMS_TTBAR_7TEV_TOT_X-SEC", "CMS_TTBAR_7TEV_TOT_XSEC"]
    assert format_dataset_labels(names) == names
