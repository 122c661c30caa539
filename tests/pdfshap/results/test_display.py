import pytest

import pdfshap
from shapcore import InputError


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        (pdfshap.run, {}),
        (pdfshap.folds, {"folds": {"count": 2}}),
        (pdfshap.impact, {"candidates": "CHORUS*"}),
        (pdfshap.regions, {"x": 0.1}),
    ],
)
def test_result_displays_findings_figure_and_table(config, command, keys):
    html = command(config | keys)._repr_html_()
    for part in "experimental covariance", "data:image/png;base64,iVBOR", "<table":
        assert part in html


def test_plot_selects_set_and_part(config):
    study = pdfshap.run(config | {"pdf": [config["pdf"]] * 2, "scale": [1, 0.5]})
    label = study.table.pdf.iloc[-1]
    mesh = study.plot(label, part="direct").axes[0].collections[0]
    expected = study.table.query("pdf == @label and data == 'all'").direct
    assert mesh.get_array().T.ravel().tolist() == expected.tolist()
    with pytest.raises(InputError, match="did you mean 'direct'"):
        study.plot(part="dirct")
    with pytest.raises(InputError, match="no set 'CT18'"):
        study.plot_gluon("CT18")
