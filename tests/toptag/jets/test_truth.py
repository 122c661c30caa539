import numpy as np
import pytest

from toptag.io.records import GeneratorRecord
from toptag.jets.truth import find_decay_quarks

# (pid, mother, pt, eta, phi). A top is copied and decays; its W radiates before it decays too.
# The quarks at 3, 8 and 14 are not from the top, or not its direct products.
EVENT = [
    (2212, -1, 0, 999.9, 0),
    (6, 0, 900, 1.0, 1.0),
    (-24, 0, 500, 0.0, 0.0),
    (5, 0, 5, 2.0, 2.0),
    (6, 1, 500, 0.0, 3.1),
    (21, 1, 30, 1.0, 1.0),
    (24, 4, 310, 0.0, 3.0),
    (5, 4, 200, 0.3, 3.1),
    (1, 2, 250, 0.0, 0.0),
    (22, 6, 3, 0.0, 3.0),
    (24, 6, 305, 0.0, 3.0),
    (21, 5, 30, 1.0, 1.0),
    (-5, 10, 50, 0.0, 3.1 + 0.8 - 2 * np.pi),
    (4, 10, 250, -0.2, 3.1),
    (5, 7, 150, 2.0, 0.0),
]
EXPECTED = {
    "max_quark_dr": 0.8, "top_pt": 500, "b_pt_fraction": 0.4, "q1_pt_fraction": 0.5,
    "q2_pt_fraction": 0.1, "b_top_dr": 0.3, "q1_top_dr": 0.2, "q2_top_dr": 0.8,
}  # fmt: skip


def make_record(event, kept=None, first_serial=1, status=23):
    pid, mother, pt, eta, phi = np.array(event).T
    daughters = [np.flatnonzero(mother == row) for row in range(len(pid))]
    first, last = np.array([rows[[0, -1]] if len(rows) else [-1, -1] for rows in daughters]).T
    kept = np.arange(len(pid)) if kept is None else np.array(kept)
    links = (
        pid,
        np.full(len(pid), status),
        np.arange(len(pid)) + first_serial,
        mother,
        first,
        last,
    )
    return GeneratorRecord(
        *(column[kept].astype(np.int32) for column in links),
        *(column[kept].astype(np.float32) for column in (pt, eta, phi)),
        np.array([0, len(kept)]),
    )


def find_decay(record, eta=0.0, phi=3.1, particle="top"):
    kinematics = {"jet_eta": np.array([eta]), "jet_phi": np.array([phi])}
    return find_decay_quarks(record, np.array([0]), kinematics, particle)


def match_jet(record, **options):
    return {name: values[0] for name, values in find_decay(record, **options).columns.items()}


@pytest.mark.parametrize(("particle", "rows"), [("top", [7, 13, 12]), ("W", [13, 12])])
def test_quark_directions_list_b_first_then_by_pt(particle, rows):
    expected = [EVENT[row][3:] for row in rows] + [(np.nan, np.nan)] * (4 - len(rows))
    actual = find_decay(make_record(EVENT), particle=particle).quark_directions[0]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize("first_serial", [1, 13])
@pytest.mark.parametrize(
    "kept", [None, [1, 2, 3, 4, 6, 7, 8, 10, 12, 13, 14], [4, 6, 7, 10, 12, 13]]
)
def test_top_in_full_or_filtered_record_is_matched(kept, first_serial):
    assert match_jet(make_record(EVENT, kept, first_serial)) == pytest.approx(EXPECTED, rel=1e-5)


def test_antitop_is_matched():
    conjugate = [(-pid, *rest) for pid, *rest in EVENT]
    assert match_jet(make_record(conjugate)) == pytest.approx(EXPECTED, rel=1e-5)


def test_top_without_stored_w_is_matched():
    event = [(6, -1, 500, 0, 3.1), *((p[0], 0, *p[2:]) for p in (EVENT[13], EVENT[7], EVENT[12]))]
    assert match_jet(make_record(event)) == pytest.approx(EXPECTED, rel=1e-5)


def test_jet_is_matched_to_nearer_of_two_tops():
    other = [(-6, 0, 700, 0, 0), (-5, 15, 1, 0.1, 0), (1, 15, 1, 0, 0), (-2, 15, 1, 0, 0)]
    both = make_record(EVENT + other)
    assert [match_jet(both, phi=phi)["top_pt"] for phi in (3.1, 0.0)] == [500, 700]


def test_leptonic_and_incomplete_decays_give_nan():
    leptonic = [*EVENT[:12], (-13, 10, 50, 0, 3), (14, 10, 250, 0, 3)]
    for incomplete in (make_record(leptonic), make_record(EVENT, [4, 6, 7, 12, 13])):
        assert np.isnan(list(match_jet(incomplete).values())).all()


def test_herwig_quarks_use_momenta_of_first_copy():
    unshowered = [(p[0], p[1], 1, 2, 0) if row in (7, 12, 13) else p for row, p in enumerate(EVENT)]
    copies = [(EVENT[row][0], row, *EVENT[row][2:]) for row in (7, 12, 13)]
    event = unshowered[:14] + copies
    assert match_jet(make_record(event, status=11)) == pytest.approx(EXPECTED, rel=1e-5)
    assert np.isnan(match_jet(make_record(event, range(16), status=11))["max_quark_dr"])


def test_parton_level_record_without_daughters_is_matched():
    """DelphesLHEF gives resonances the status 2, and every particle D1 = D2 = -1."""
    event = [EVENT[0], (6, 0, *EVENT[4][2:]), (24, 1, *EVENT[6][2:]), (5, 1, *EVENT[7][2:])]
    event += [(p[0], 2, *p[2:]) for p in EVENT[12:14]]
    none, status = np.full(6, -1, np.int32), np.array([-1, 2, 2, 1, 1, 1], np.int32)
    lhe = make_record(event)._replace(status=status, first_daughter=none, last_daughter=none)
    assert match_jet(lhe) == pytest.approx(EXPECTED, rel=1e-5)


@pytest.mark.parametrize("kept", [None, [1, 2, 4, 5]])
@pytest.mark.parametrize(("particle", "pid"), [("W", -24), ("Z", 23), ("H", 25)])
def test_boson_is_matched_to_its_two_quarks(particle, pid, kept):
    event = [EVENT[0], (pid, 0, 500, 0, 3.1), (pid, 1, 490, 0, 3.1), (1, 0, 90, 2, 0)]
    event += [(3, 2, 300, 0.2, 3.1), (-3, 2, 200, -0.3, 3.5 - 2 * np.pi)]
    columns = match_jet(make_record(event, kept), particle=particle)
    assert columns.pop("max_quark_dr") == pytest.approx(0.5, rel=1e-5)
    assert np.isnan(list(columns.values())).all()
    assert np.isnan(match_jet(make_record(event, kept))["max_quark_dr"])


def test_w_from_top_decay_is_matched_without_the_b():
    columns = match_jet(make_record(EVENT), eta=-0.2, phi=3.5, particle="W")
    assert columns["max_quark_dr"] == pytest.approx(np.hypot(0.2, 0.4), rel=1e-5)


def test_higgs_to_two_w_is_matched_only_if_fully_hadronic():
    event = [(25, -1, 500, 0, 3.1), (24, 0, 250, 0, 3.1), (-24, 0, 250, 0, 3.1)]
    event += [(2, 1, 90, 0.1, 3.1), (-1, 1, 90, 0.2, 3.1)]
    hadronic = [*event, (3, 2, 90, -0.6, 3.1), (-4, 2, 90, 0, 3.1)]
    semileptonic = [*event, (13, 2, 90, -0.6, 3.1), (-14, 2, 90, 0, 3.1)]
    distances = [
        match_jet(make_record(decay), particle="H")["max_quark_dr"]
        for decay in (hadronic, semileptonic)
    ]
    np.testing.assert_allclose(distances, [0.6, np.nan], rtol=1e-5)
