import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import uproot

from shapcore.errors import InputError
from toptag.extraction.samples import open_sample, open_samples, read_unique_jets
from toptag.settings import TableColumns, canonicalize_label

CSV = "event,label,weight,mass,tau32\n1,top,1.5,172.25,0.41\n2,gluon,-0.5,1168.5,\n"
FRAME = pd.DataFrame({"id": [1, 2], "y": [1, 0], "w": [1.5, -0.5], "mass": [172.25, 1168.5]})
ROLES = TableColumns(label="y", weight="w", event="id")
CSV_VARIANTS = {
    "plain": CSV,
    "Excel": "\ufeff" + CSV.replace("\n", "\r\n") + ",,,,\r\n",
    "tabs": CSV.replace(",", "\t"),
    "decimal comma": CSV.replace(",", ";").replace(".", ","),
    "thousands commas": CSV.replace("1168.5", '"1,168.5"'),
    "thousands points": CSV.replace(",", ";").replace(".", ",").replace("1168", "1.168"),
    "title": "Jets of run 3,,,,\n\n# exported\n" + CSV,
    "units": CSV.replace("tau32\n", "tau32\n-,,-,GeV,-\n"),
    "header case": CSV.replace("label", " Label ").replace("mass", "MASS"),
    "spaces": CSV.replace(",", ", ").replace("\n2", "\n  \n2"),
    "typography": CSV.replace("-", "\N{MINUS SIGN}").replace("top", "Top").replace(",\n", ",N/A\n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "numpy": "# " + CSV.replace("\n1,", "\n1.0,"),
}


def read_rows(source, names, roles=None):
    table = open_samples(source, roles)[0].read(names)
    return table[["event_number", "label", "weight", *names]].fillna(-1).to_numpy().tolist()


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variant_gives_same_values(tmp_path, variant):
    (path := tmp_path / "jets.CSV").write_bytes(CSV_VARIANTS[variant].encode())
    expected = [[1, "top", 1.5, 172.25, 0.41], [2, "gluon", -0.5, 1168.5, -1]]
    assert read_rows(path, ["mass", "tau32"]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("1168.5", '"1,168"'), "data row 2: mass is '1,168'"),
        (CSV_VARIANTS["decimal comma"].replace("1168,5", "1.168"), "mass is '1.168'"),
        (CSV.replace("1168.5", "#DIV/0!"), "data row 2: mass is '#DIV/0!'"),
        (CSV.replace("-0.5", ""), "entry 1: weight must be finite, got nan"),
        (CSV.replace("mass", "m"), "has no column 'mass'"),
        (CSV.replace("tau32", "mass"), "two columns named 'mass'"),
        (CSV + "3,top,1\n", "Expected 5 columns, got 3"),
        (CSV.partition("\n")[2], "has no header"),
        (CSV.partition("\n")[0], "has no rows"),
        ("", "has no header"),
        (CSV.encode("utf-32").decode("latin-1"), "save it as CSV UTF-8"),
    ],
)
def test_invalid_csv_error_names_cause(tmp_path, content, message):
    (path := tmp_path / "jets.csv").write_bytes(content.encode("latin-1"))
    with pytest.raises(InputError, match=f"jets.csv.*{message}"):
        read_rows(path, ["mass"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["top", "café", "µ±", "Größe"])
def test_csv_encoding_gives_same_values(tmp_path, encoding, label):
    (path := tmp_path / "jets.csv").write_text(f"m²,label\n1.5,{label}\n2.5,b\n", encoding)
    expected = [[-1, canonicalize_label(label), 1, 1.5], [-1, "b", 1, 2.5]]
    assert read_rows(path, ["m²"]) == expected


def test_directory_of_csv_files_is_read_with_its_partitions(tmp_path):
    for label in ("gluon", "top"):
        (tmp_path / f"label={label}").mkdir()
        FRAME.to_csv(tmp_path / f"label={label}/jets.csv", index=False)
    assert open_samples(tmp_path)[0].read([]).label.tolist() == ["gluon", "gluon", "top", "top"]
    FRAME.to_parquet(tmp_path / "jets.parquet")
    assert len(open_samples(tmp_path)[0].read([])) == len(FRAME)


def test_flat_table_columns_with_reserved_names_keep_their_values():
    columns = {"jet_index": [0, 1], "muon_fraction": [0.25, 0.5], "event_number": [7, 8]}
    frame = FRAME.assign(event=[2**60, 2**61], **columns)
    table = read_unique_jets(open_samples(frame), list(columns))
    assert table[list(columns)].to_dict("list") == columns


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")
def test_hdf5_file_with_several_data_frames_is_rejected(tmp_path):
    pytest.importorskip("tables")
    for key in ("signal", "background"):
        FRAME.to_hdf(tmp_path / "jets.h5", key=key, format="table")
    with pytest.raises(InputError, match="has several DataFrames"):
        open_samples(tmp_path / "jets.h5")


def test_flat_table_formats_give_same_values(tmp_path):
    FRAME.to_parquet(tmp_path / "jets.parquet")
    (tmp_path / "jets.csv.gz").write_bytes(gzip.compress(FRAME.to_csv().encode()))
    with uproot.recreate(tmp_path / "jets.root") as file:
        file.mktree("ntuple", {name: FRAME[name].to_numpy() for name in FRAME})
    expected = [[1, "1", 1.5, 172.25], [2, "0", -0.5, 1168.5]]
    for source in (FRAME, *tmp_path.iterdir()):
        assert read_rows(source, ["mass"], ROLES) == expected


def test_csv_large_event_numbers_are_exact(tmp_path):
    (path := tmp_path / "jets.csv").write_text(CSV.replace("\n1,", f"\n{2**62 + 1},"))
    assert open_samples(path)[0].read([]).event_number.tolist() == [2**62 + 1, 2]


def test_flat_table_without_roles_gets_defaults():
    table = open_samples(FRAME)[0].read(["mass"])
    assert table.label.isna().all()
    assert table.weight.tolist() == [1, 1]
    assert table.event.is_unique
    assert np.isnan(table.jet_pt).all()


def test_open_samples_rejects_events(delphes):
    assert open_sample(delphes) is None
    with pytest.raises(InputError, match="holds events or constituents; run `toptag features`"):
        open_samples(delphes)


def test_parquet_columns_of_unusual_types_are_read_or_rejected(tmp_path):
    path = tmp_path / "jets.parquet"
    frame = FRAME.assign(price=Decimal("1.5"), time=pd.Timestamp("2020-01-01"), hits=[[1], [2]])
    frame.to_parquet(path)
    assert open_samples(path)[0].read(["price"]).price.tolist() == [1.5, 1.5]
    with pytest.raises(InputError, match="its column hits must have one value per row"):
        read_rows(path, [], TableColumns(label="hits"))
    FRAME[:0].to_parquet(path)
    with pytest.raises(InputError, match=r"jets\.parquet: has no rows"):
        read_unique_jets(open_samples(path))
