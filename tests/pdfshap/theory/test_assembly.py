import numpy as np
import pytest

from pdfshap.theory.assembly import ObservableSpec, TablePart, load_observable
from shapcore.errors import InputError

FORMULAE = {
    "NULL": (1, lambda t: t[0]),
    "ADD": (2, lambda t: t[0] + t[1]),
    "SMT": (10, sum),
    "RATIO": (2, lambda t: t[0] / t[1]),
    "ASY": (2, lambda t: (t[0] - t[1]) / (t[0] + t[1])),
    "SMN": (4, lambda t: (t[0] + t[1]) / (t[2] + t[3])),
    "COM": (20, lambda t: sum(t[:10]) / sum(t[10:])),
}


def convolve_test_pdf(table):
    return table.convolve(np.outer(np.arange(1, 10), 1 + table.x))


def predict(operands, kept, operation="NULL"):
    observable = load_observable(
        ObservableSpec("TOY", operation, operands), np.array(kept)
    ).observable
    return observable.combine([convolve_test_pdf(table) for table in observable.operands])


@pytest.mark.parametrize("operation", FORMULAE)
def test_operation_matches_formula(make_table, operation):
    count, formula = FORMULAE[operation]
    paths, tables = zip(*(make_table(f"t{n}") for n in range(count)), strict=True)
    expected = formula([convolve_test_pdf(table) for table in tables])[[0, 2]]
    np.testing.assert_allclose(
        predict([[TablePart(p)] for p in paths], [0, 2], operation), expected
    )


@pytest.mark.parametrize(
    ("first", "second"), [([[0], [1]], [[6], [1]]), ([[0, 1], [1, 1]], [[1, 0], [1, 1]])]
)
def test_parts_are_scaled_shifted_concatenated_and_cut(make_table, tmp_path, first, second):
    path_a, a = make_table("a", channels=first, x=(0.01, 0.1, 0.5))
    path_b, b = make_table("b", channels=second, x=(0.1, 0.3, 0.5, 0.9))
    cfactor = tmp_path / "CF.dat"
    cfactor.write_text("***\n***\n2 0\n3 0\n4 0\n")
    operand = [
        TablePart(path_a, factor=10),
        TablePart(path_b, shift=2, cfactors=(cfactor, cfactor)),
    ]
    expected = [
        10 * convolve_test_pdf(a)[1],
        4 * convolve_test_pdf(b)[0],
        16 * convolve_test_pdf(b)[2],
    ]
    np.testing.assert_allclose(predict([operand], [1, 5, 7]), expected)
    cfactor.write_text("***\n***\n1 0\n3 0\n4 0\n")
    assert predict([operand], [1, 5, 7])[1] == pytest.approx(convolve_test_pdf(b)[0])
    with pytest.raises(InputError, match="no bin for point 3 of TOY"):
        predict([operand], [1, 3])


def test_empty_part_may_be_cut(make_table):
    (path_a, _), (path_b, b) = make_table("a", empty=[0, 1, 2]), make_table("b")
    np.testing.assert_allclose(
        predict([[TablePart(path_a), TablePart(path_b)]], [3, 4, 5]), convolve_test_pdf(b)
    )


@pytest.mark.parametrize("shape", [{"bins": 1}, {"bins": 3, "empty": [1, 2]}])
def test_single_bin_denominator_divides_every_point(make_table, shape):
    (path_a, a), (path_b, b) = make_table("a"), make_table("b", **shape)
    ratio = predict([[TablePart(path_a)], [TablePart(path_b)]], [1, 2], "RATIO")
    np.testing.assert_allclose(ratio, convolve_test_pdf(a)[1:] / convolve_test_pdf(b)[0])


@pytest.mark.parametrize(
    ("other", "operation", "cause"),
    [
        ({"empty": [1]}, "RATIO", r"empty for 1 of the kept points \(first: 1\)"),
        ({"empty": [0, 1, 2]}, "ADD", "b.pineappl.lz4: the FK table is empty"),
        ({"q0": 1.0}, "ADD", "starts at Q0 = 1 GeV"),
        ({"channels": [[0, 0]]}, "ADD", "mixes DIS and hadronic"),
        ({}, "SMN", "takes 4, not 2"),
        ({}, "SUBTRACT_ABS", "unknown"),
    ],
)
def test_incompatible_tables_are_rejected(make_table, other, operation, cause):
    operands = [[TablePart(make_table("a")[0])], [TablePart(make_table("b", **other)[0])]]
    with pytest.raises(InputError, match=cause):
        predict(operands, [0, 1, 2], operation)


def test_operands_with_different_bins_are_rejected_without_cuts(make_table):
    operands = [[TablePart(make_table("a", bins=2)[0])], [TablePart(make_table("b", bins=3)[0])]]
    with pytest.raises(InputError, match="has 3 bins, but the first operand has 2"):
        load_observable(ObservableSpec("TOY", "ADD", operands))
