import numpy as np
import pytest

from pdfshap.pdfs.pooling import Pool
from pdfshap.pdfs.sets import PdfName, load_set
from shapcore.errors import InputError
from shapcore.runtime.config.fields import Settings
from shapcore.runtime.config.loading import load_config

X = np.array([1e-6, 3e-4, 0.2, 1])


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_xf_is_indexed_by_member_flavor_and_x(make_set):
    pdf = load_set(str(make_set(members=5, ErrorType="hessian+as")), 1.65)
    expected = np.einsum("m,f,x->mfx", [1, 2, 3], np.arange(1, 10), 1 - np.log(X))
    np.testing.assert_allclose(pdf.xf(X), expected * (1 + np.log(1.65)), rtol=1e-4)


def test_load_set_detects_rewritten_files(make_set):
    before = load_set(str(make_set()), 1.65)
    values = before.xf(X)
    after = load_set(str(make_set(factor=2)), 1.65)
    assert after.digest != before.digest
    np.testing.assert_allclose(after.xf(X), 2 * values, rtol=1e-4)


def test_xf_below_grid_requires_extrapolate(make_set):
    pdf = load_set(str(make_set(factor=-1)), 1.0)
    for x, extrapolate in [(1e-7, False), (0, True), (1.1, True), (np.nan, True)]:
        with pytest.raises(InputError, match="outside the grid of toy, 1e-06 to 1"):
            pdf.xf([x], extrapolate)
    assert pdf.xf([1e-8], extrapolate=True)[0, 0, 0] == pytest.approx(np.log(1e-8) - 1, rel=1e-4)


def test_xf_applies_force_positive(make_set):
    assert not load_set(str(make_set(factor=-1, ForcePositive=1)), 1.65).xf(X).any()


@pytest.mark.parametrize(
    ("q0", "info", "cause"),
    [
        (0.9, {}, "Q0 = 0.9 GeV is below the set's range, 1 to 3"),
        (4, {}, "above the set's range"),
        (4, {"QMax": 100}, "above the set's range, 1 to 3"),
        (2, {"Particle": 211}, r"not an unpolarized proton PDF \(Particle: 211"),
        (2, {"Particle": 1000822080}, "Particle: 1000822080"),
        (2, {"Particle": -2212}, "Particle: -2212"),
        (2, {"Polarized": True}, "Polarized: true"),
        (2, {"SetType": "fragfn"}, "SetType: fragfn"),
        (2, {"NumMembers": "TO_BE_FILLED"}, "NumMembers should be a valid integer, not 'TO_BE_FI"),
        (2, {"ForcePositive": 3}, "ForcePositive should be less"),
        (2, {"Interpolator": "linear"}, "asks for Interpolator: linear.*pdf_library: lhapdf"),
        (2, {"Extrapolator": "Nearest"}, "asks for Extrapolator: Nearest"),
        (2, {"NumMembers": 4}, "toy_0003.dat: this member is missing"),
        (2, {"XMin": "small"}, "XMin should be a valid number, not 'small'"),
    ],
)
def test_load_set_rejects_unusable_set_with_cause(make_set, q0, info, cause):
    with pytest.raises(InputError, match=cause):
        load_set(str(make_set(**info)), q0).xf(X)


def test_four_flavor_grid_has_no_bottom_threshold(make_set):
    assert load_set(str(make_set(MBottom=2)), 2.5).q0 == 2.5


def test_central_member_key_overrides_info_file(make_set):
    directory = make_set(factor=-1, ForcePositive=0)
    replace_text(directory / "toy_0000.dat", "Format:", "ForcePositive: 1\nFormat:")
    assert not load_set(str(directory), 1.65).xf(X).any()


def test_member_with_nan_is_rejected(make_set):
    directory = make_set()
    replace_text(directory / "toy_0002.dat", "\n3 6 9 ", "\nnan 6 9 ")
    with pytest.raises(InputError, match=r"0002\.dat: has NaN"):
        load_set(str(directory), 1.0).xf([0.5])


def test_optional_header_keys_may_be_absent(make_set):
    directory = make_set(factor=3)
    (directory / "toy.info").write_bytes("Authors: Gürsey\nNumMembers: 3\n---\n[".encode("latin-1"))
    assert load_set(str(directory), 1.0).xf([1.0])[0, 0, 0] == pytest.approx(3)


def test_pdf_name_resolves_directories_relative_to_config(make_set, tmp_path):
    class Config(Settings):
        pdf: list[PdfName]

    directory = str(make_set().resolve())
    (tmp_path / "config.yaml").write_text("pdf: [toy, ./toy/, CT18NNLO]")
    assert load_config(Config, tmp_path / "config.yaml").pdf == [directory, directory, "CT18NNLO"]


@pytest.mark.parametrize("info", [{"MBottom": 2}, {"MBottom": 2.8, "ThresholdBottom": 2}])
def test_scale_above_bottom_threshold_is_rejected_if_grid_has_bottom(make_set, info):
    directory = make_set(**info)
    replace_text(directory / "toy_0000.dat", "\n-4 -3 ", "\n5 -3 ")
    with pytest.raises(InputError, match="bottom mass, 2 GeV"):
        load_set(str(directory), 2.5)


def test_x_range_follows_grid_if_header_is_wider(make_set):
    with pytest.raises(InputError, match="x = 1e-12 is outside the grid of toy, 1e-06 to 1"):
        load_set(str(make_set(XMin=0)), 1.65).xf([1e-12])


def test_invalid_yaml_in_info_file_is_reported_by_line(make_set):
    directory = make_set()
    replace_text(directory / "toy.info", "SetIndex: 0", "SetIndex: a: b")
    with pytest.raises(InputError, match=r"toy\.info, line 2: invalid YAML"):
        load_set(str(directory), 1.65)


def test_photon_xf_is_read_from_grid_and_pooled(make_set):
    directory = make_set(members=11)
    assert not load_set(str(directory), 1.0).photon_xf(X).any()
    for path in directory.glob("*.dat"):
        replace_text(path, "\n-4 -3 ", "\n22 -3 ")
    pdf = load_set(str(directory), 1.0)
    expected = np.outer(np.arange(1, 12), 1 - np.log(X))
    np.testing.assert_allclose(pdf.photon_xf(X), expected, rtol=1e-4)
    np.testing.assert_allclose(Pool.from_sets([pdf], 10, 0).photon_xf(X)[1:], expected[1:], 1e-4)
