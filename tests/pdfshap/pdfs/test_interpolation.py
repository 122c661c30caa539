"""Both readers against LHAPDF's values. `.ci/lhapdf` runs these with LHAPDF installed."""

import json

import numpy as np
import pytest

from pdfshap import starter
from pdfshap.pdfs.interpolation import interpolate_members
from pdfshap.pdfs.locations import find_info_file, find_set, get_member_file
from pdfshap.pdfs.sets import load_set
from pdfshap.pdfs.writing import write_set
from shapcore.errors import InputError

X = np.concatenate([np.geomspace(1e-10, 0.1, 40), np.linspace(0.15, 1, 20)])


@pytest.fixture
def lhapdf():
    return pytest.importorskip("lhapdf")


@pytest.fixture(params=["neopdf", "lhapdf"])
def library(request):
    pytest.importorskip(request.param)
    return request.param


def assert_libraries_agree(name):
    actual, expected = (
        load_set(name, 1.7, lib).xf(X, extrapolate=True) for lib in ("neopdf", "lhapdf")
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)


def test_interpolation_matches_recorded_lhapdf_values(reference, library):
    recorded = json.loads((reference / "reference" / "pdf_values.json").read_bytes())
    for case in recorded["cases"]:
        file, x = (
            get_member_file(find_info_file(find_set(case["set"])), case["member"]),
            np.array(recorded["x"]),
        )
        (values,) = interpolate_members(library, [file], recorded["pids"], x, case["Q"])
        np.testing.assert_allclose(values, case["xf"], rtol=1e-12, atol=1e-15)


def test_libraries_agree_on_starter_set(lhapdf):
    assert_libraries_agree(str(starter.CONFIG.with_name(starter.PDF_NAME)))


@pytest.mark.parametrize("name", ["CT18NNLO", "nnpdf40-like", "NNPDF40_nnlo_as_01180"])
def test_libraries_agree_on_published_sets(lhapdf, reference, name):
    assert_libraries_agree(name)


@pytest.mark.parametrize("level", [0, 1, 2])
def test_libraries_agree_on_forced_positivity(lhapdf, make_set, level):
    assert_libraries_agree(str(make_set(f"forced{level}", factor=-1, ForcePositive=level)))


@pytest.mark.parametrize("kind", ["hessian", "symmhessian", "hessian+as", "symmhessian+as+mb"])
def test_hessian_uncertainties_match_lhapdf(lhapdf, make_set, kind):
    directory = make_set(kind.replace("+", "_"), members=11, ErrorType=kind, ErrorConfLevel=90)
    lhapdf.pathsPrepend(str(directory.parent))
    values = np.random.default_rng(0).normal(size=11)
    result = lhapdf.getPDFSet(directory.name).uncertainty(values.tolist())
    errors = load_set(str(directory), 1.65).errors
    summary = errors.summarize(values[: errors.member_count])
    actual = [summary.std, summary.center - summary.low, summary.high - summary.center]
    expected = [result.errsymm_pdf, result.errminus_pdf, result.errplus_pdf]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


@pytest.fixture
def three_block_set(tmp_path):
    """A set whose x·f is 1, 2 and 3 in three blocks of Q, with comments among them."""
    directory, blocks = tmp_path / "blocks", []
    for level, q in enumerate([[1, 1.2, 1.51], [1.51, 2, 3, 4], [4, 5, 6, 7]], start=1):
        write_set(directory, X[::10], np.array(q), np.full((1, 9, 6, len(q)), level), QMin=0.5)
        blocks.append(get_member_file(find_info_file(directory), 0).read_text().split("---\n")[1])
    text = "---\n# 1 comment\n".join(["PdfDesc: a --- b\nFormat: lhagrid1\n", *blocks])
    get_member_file(find_info_file(directory), 0).write_text(text + "---\n")
    return str(directory)


@pytest.mark.parametrize(("q", "level"), [(1.51, 2), (3.9, 2), (4, 3), (7, 3)])
def test_threshold_uses_upper_block(three_block_set, library, q, level):
    np.testing.assert_allclose(load_set(three_block_set, q, library).xf([1e-3]), level)


def test_scale_outside_grid_is_rejected_despite_header(three_block_set, library):
    with pytest.raises(InputError, match=r"0\.9 GeV is below the set's range, 1 to 7"):
        load_set(three_block_set, 0.9, library).xf([1e-3])


def test_neopdf_small_block_error_suggests_lhapdf(three_block_set):
    with pytest.raises(InputError, match=r"four knots.*pdf_library: lhapdf"):
        load_set(three_block_set, 1.3).xf([1e-3])


@pytest.mark.parametrize("kept", [0, 0.5, 0.97])
def test_truncated_member_is_rejected_without_output(make_set, library, kept, capfd):
    directory = make_set(f"truncated_{library}")
    path = get_member_file(find_info_file(directory), 1)
    text = path.read_text()
    path.write_text(text[: int(kept * len(text))])
    with pytest.raises(InputError, match=f"{path.name}: does not end in a grid"):
        load_set(str(directory), 1.65, library).xf([0.1])
    assert not capfd.readouterr().err


def test_missing_lhapdf_error_suggests_conda_forge(make_set, monkeypatch, tmp_path):
    (tmp_path / "lhapdf.py").write_text('"""Another package of the same name."""')
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="conda-forge"):
        load_set(str(make_set("absent_library")), 1.65, "lhapdf").xf([0.1])


def test_renamed_directory_uses_its_only_info_file(make_set, tmp_path, library):
    directory = make_set("fit", factor=7).rename(tmp_path / "MyFit")
    (directory / "._fit.info").touch()
    pdf = load_set(str(directory), 1.0, library)
    assert pdf.name == "MyFit"
    np.testing.assert_allclose(pdf.xf([1 / np.e])[:, 0, 0], [14, 28, 42], rtol=1e-5)
    (directory / "other.info").touch()
    with pytest.raises(InputError, match=r"several sets \(fit.info, other.info\)"):
        find_set(str(directory))


@pytest.mark.parametrize(
    ("old", "new"),
    [("\n---\n", "\n ---\n"), ("---\n", "---  \n\n"), ("\n", "\r\n"), (" 21 ", " 0 ")],
)
def test_member_file_layout_does_not_change_values(make_set, old, new):
    directory = make_set(factor=1.01)
    expected = load_set(str(directory), 1.65).xf(X[20:])
    for path in directory.glob("*.dat"):
        path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    np.testing.assert_array_equal(load_set(str(directory), 1.65).xf(X[20:]), expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("\n2 4 6 8 10 12 14 16 18", "", "51 rows for 52 knots"), ("\n2 4 ", "\n2 ", "not an LHAPDF")],
)
def test_member_with_missing_values_is_named(make_set, old, new, cause):
    path = make_set() / "toy_0001.dat"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
        load_set(str(path.parent), 1.65).xf([0.1])
