import gzip

import pytest

from shapcore.errors import InputError
from toptag.generation.event_files import index_events, remove_unused_processes

ENCODERS = {
    "plain.lhe": lambda text: text.encode(),
    "zipped.lhe.gz": lambda text: gzip.compress(text.encode()),
    "windows.lhe": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "declared.lhe": lambda text: f'<?xml version="1.0"?>\n{text}'.encode(),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_extract_events_lhe_gives_valid_subset(tmp_path, make_lhe_text, name):
    (tmp_path / name).write_bytes(ENCODERS[name](make_lhe_text([1, -2, 3, 4, 5])))
    event_file = index_events(tmp_path / name)
    assert event_file.read_lhe_weights().tolist() == [1, -2, 3, 4, 5]
    assert event_file.cross_section == pytest.approx((0.4, 0.05))
    assert b"".join(event_file.extract_events(range(1, 3))).decode() == make_lhe_text(
        [-2, 3], first=1
    )
    assert b"".join(event_file.extract_events(range(4, 5))).decode() == make_lhe_text([5], first=4)


def test_index_events_accepts_disabled_merging_parameters(tmp_path, make_lhe_text):
    header = " 0 = ickkw\n -1.0 = ktdurham\n 0.0 = ptlund"
    (tmp_path / "a.lhe").write_text(make_lhe_text([1, 1], header=header))
    assert len(index_events(tmp_path / "a.lhe")) == 2


def test_remove_unused_processes_drops_process_without_events(make_lhe_text):
    both = make_lhe_text([1, 1])
    one = both.replace("-4 2\n", "-4 1\n").replace("0.1 0.04 1 2\n", "")
    assert remove_unused_processes(both.encode()).decode() == one != both


@pytest.mark.parametrize("version", [2, 3])
def test_index_events_hepmc_uses_last_cross_section(tmp_path, make_hepmc_text, version):
    (tmp_path / "events").write_text(make_hepmc_text(version, 4))
    event_file = index_events(tmp_path / "events")
    assert (event_file.format.name, len(event_file), event_file.cross_section) == (
        f"HepMC{version}",
        4,
        (4, 0.5),
    )
    assert (
        make_hepmc_text(version, 2).encode().endswith(b"".join(event_file.extract_events(range(2))))
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.lhe", lambda lhe: b"root\0\0", "not an LHE, HepMC2 or HepMC3"),
        ("a.lhe", lambda lhe: lhe([1, 1])[:-40].encode(), "truncated"),
        ("a.lhe", lambda lhe: lhe([]).encode(), "no events"),
        ("a.lhe", lambda lhe: 2 * lhe([1]).encode(), "several concatenated files"),
        ("a.lhe", lambda lhe: lhe([1]).replace("0.03", "x").encode(), "damaged"),
        ("a.lhe", lambda lhe: lhe([1], header=" 1 = ickkw ! MLM").encode(), "jet merging"),
        ("a.lhe", lambda lhe: lhe([1], header=" 30.0 = ktdurham").encode(), "CKKW-L"),
        ("a.lhe", lambda lhe: lhe([1], header=" PYTHIA8 = parton_shower").encode(), "MC@NLO"),
        ("a.lhe", lambda lhe: lhe([1], header="generated with POWHEG-BOX-V2").encode(), "POWHEG"),
        ("a.lhe.gz", lambda lhe: gzip.compress(lhe([1]).encode())[:-20], "damaged"),
        ("a.lhe.gz", lambda lhe: lhe([1]).encode(), "damaged"),
    ],
)
def test_index_events_invalid_file_error_names_cause(tmp_path, make_lhe_text, name, content, cause):
    (tmp_path / name).write_bytes(content(make_lhe_text))
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        index_events(tmp_path / name)
