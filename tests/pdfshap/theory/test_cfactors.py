import pytest

from pdfshap.theory.cfactors import read_cfactors
from shapcore.errors import InputError


def test_read_cfactors_takes_first_column_below_header(tmp_path):
    path = tmp_path / "CF.dat"
    path.write_bytes(b"*****\r\nAuthor: 3 * 4\r\n *****\r\n1.5 0.1\r\n# bin 2\r\n\r\n2.5\t0.2\r\n")
    assert read_cfactors(path, 2).tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="needs 3 finite factors"):
        read_cfactors(path, 3)
    path.write_text("1.5\n2.5\n")
    with pytest.raises(InputError, match="not a c-factor file"):
        read_cfactors(path, 2)
