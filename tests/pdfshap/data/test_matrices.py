import numpy as np
import pytest

from pdfshap.data.matrices import read_numbers
from shapcore.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "1 -2.5\n3 4",
        "\ufeff1,-2.5\r\n3,4\r\n,\r\n",
        "# title\n\n 1.0\t-25e-1 # note\n+3\t4\n",
        "1, −2.5\r3, 4",
        "1;-2.5\n3;4",
        "1,0;-2,5\n3;4;",
        '"1","-2.5"\n"3","4"',
        '"1" "-2.5"\n"3" "4"',
        "1,-2.5,\n3,4,",
        "Table 3,\nbin 1,bin 2\n1,-2.5\n3,4",
    ],
)
def test_read_numbers_accepts_common_text_layouts(tmp_path, text):
    (tmp_path / "file.txt").write_bytes(text.encode())
    assert read_numbers(tmp_path / "file.txt").tolist() == [[1, -2.5], [3, 4]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1\nsigma\n", "line 2: 'sigma' is not a row of finite numbers"),
        (b"1\n#N/A\n2\n", "line 2: '#N/A'"),
        (b"#DIV/0!,1\n1,2\n", "line 1"),
        (b"1,#REF!\n", "line 1"),
        (b"about 1.5\n1\n", "line 1"),
        (b"NA\n1\n", "line 1"),
        (b"1,,2\n", "line 1"),
        (b"1,5 2,5\n", "line 1"),
        (b"1 2\n3\n", "line 2: has 1 numbers, not 2"),
        (b"1 nan\n", "line 1"),
        (b"", "has no row"),
        ("1 2".encode("utf-16"), "UTF-8"),
    ],
)
def test_read_numbers_rejects_invalid_text_by_line(tmp_path, content, cause):
    (tmp_path / "file.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_numbers(tmp_path / "file.txt")


@pytest.mark.parametrize("array", [np.array([1, 2], dtype=object), np.array([1j])])
def test_read_numbers_rejects_pickled_and_complex_arrays(tmp_path, array):
    np.save(tmp_path / "file.npy", array)
    with pytest.raises(InputError, match="not a table of numbers"):
        read_numbers(tmp_path / "file.npy")
