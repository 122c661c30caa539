"""Copies of a jet count once, distinct jets are kept, and the jets of an event stay together."""

import itertools

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

import toptag
from shapcore.errors import InputError
from toptag.demo import DATA
from toptag.extraction.deduplication import find_known_jets, make_identity_table
from toptag.extraction.samples import open_samples, read_unique_jets

JET_COUNT = 120


@pytest.fixture(scope="module")
def jets():
    """Simulated jets, two per event. The extra column `uid` is their true identity."""
    table = ak.from_parquet(DATA / "jets.parquet", columns=["pt", "eta", "phi"])[:JET_COUNT]
    table = ak.values_astype(table.to_list(), np.float32)
    uid = np.arange(JET_COUNT)
    return ak.Array({**{name: table[name] for name in table.fields}, "uid": uid, "event": uid // 2})


@pytest.fixture
def extract(tmp_path):
    directories = (tmp_path / f"_out{number}" for number in itertools.count())

    def run(inputs, label="top", **config):
        if isinstance(inputs, ak.Array):
            ak.to_parquet(inputs, path := next(directories))
            inputs = path
        config = {"features": {"names": "mass"}} | config
        return toptag.extract_features(inputs, next(directories), label=label, config=config).path

    return run


def read_unique(*inputs, columns=None):
    return read_unique_jets(open_samples(inputs), columns)


def filter_constituents(jets, index):
    lists = {name: jets[name][index] for name in ("pt", "eta", "phi")}
    return ak.Array({name: jets[name] for name in jets.fields} | lists)


def sample_rows(jets, rng):
    return jets[rng.permutation(len(jets))[: rng.integers(len(jets) // 2, len(jets))]]


def repeat_rows(jets, rng):
    return ak.concatenate([jets, sample_rows(jets, rng)])


def renumber_events(jets, rng):
    if "event" not in jets.fields:
        return jets
    offset = rng.choice([0, 284500 * 10**9])
    return ak.with_field(jets, rng.permutation(JET_COUNT)[jets.event % JET_COUNT] + offset, "event")


def drop_event_numbers(jets, rng):
    return jets[[name for name in jets.fields if name != "event"]]


def drop_soft_constituents(jets, rng):
    threshold = np.minimum(rng.uniform(1, 10), ak.max(jets.pt, axis=1, mask_identity=False))
    return filter_constituents(jets, jets.pt >= threshold)


def reverse_constituents(jets, rng):
    return filter_constituents(jets, (slice(None), slice(None, None, -1)))


def shift_phi_range(jets, rng):
    return ak.with_field(jets, jets.phi % (2 * np.pi), "phi")


def scale_momenta(jets, rng):
    return ak.with_field(jets, jets.pt * rng.uniform(0.9, 1.1, len(jets)), "pt")


def move_constituents(jets, rng):
    """Center each jet on its first constituent, and reflect and rotate it."""
    eta = (jets.eta - jets.eta[:, 0]) * rng.choice([-1, 1], len(jets))
    phi = (jets.phi - jets.phi[:, 0] + np.pi) % (2 * np.pi) - np.pi
    angle = rng.uniform(0, 2 * np.pi, len(jets))
    jets = ak.with_field(jets, eta * np.cos(angle) - phi * np.sin(angle), "eta")
    return ak.with_field(jets, eta * np.sin(angle) + phi * np.cos(angle), "phi")


def map_coordinates(jets, function):
    for name in ("pt", "eta", "phi"):
        values = function(ak.to_numpy(ak.flatten(jets[name])))
        jets = ak.with_field(jets, ak.unflatten(values, ak.num(jets[name])), name)
    return jets


def round_to_decimals(jets, rng):
    return map_coordinates(jets, lambda values: values.round(3))


def round_to_float16(jets, rng):
    return map_coordinates(jets, lambda values: values.astype(np.float16).astype(np.float32))


def write_parquet(jets, path):
    ak.to_parquet(jets, path)


def write_jetclass(jets, path):
    momenta = {"px": np.cos(jets.phi), "py": np.sin(jets.phi), "pz": np.sinh(jets.eta)}
    branches = {f"part_{k}": ak.values_astype(jets.pt * v, np.float32) for k, v in momenta.items()}
    with uproot.recreate(path) as file:
        file.mktree("tree", branches | {n: jets[n] for n in ("uid", "event") if n in jets.fields})


def write_atlas(jets, path):
    with h5py.File(path, "w") as file:
        for name, scale in {"pt": 1000, "eta": 1, "phi": 1}.items():
            padded = ak.fill_none(ak.pad_none(jets[name] * scale, 200, clip=True), 0)
            file[f"fjet_clus_{name}"] = ak.to_numpy(padded).astype(np.float32)
        file.update(
            {name: ak.to_numpy(jets[name]) for name in ("uid", "event") if name in jets.fields}
        )


TRANSFORMS = [
    sample_rows,
    repeat_rows,
    renumber_events,
    drop_event_numbers,
    drop_soft_constituents,
    reverse_constituents,
    shift_phi_range,
    scale_momenta,
    move_constituents,
    round_to_decimals,
    round_to_float16,
]


@pytest.mark.parametrize("seed", range(20))
def test_read_unique_jets_any_copies_count_once(jets, extract, tmp_path, seed):
    rng = np.random.default_rng(seed)
    paths = [tmp_path / name for name in ("original", "first", "second")]
    write_parquet(jets, paths[0])
    for path in paths[1:]:
        copy = jets
        for transform in rng.choice(TRANSFORMS, 3, replace=False):
            copy = transform(copy, rng)
        rng.choice([write_parquet, write_jetclass, write_atlas])(copy, path)
    shuffled = list(rng.permutation(paths))
    directories = [extract(shuffled)] if seed % 2 else [extract(path) for path in shuffled]

    table = read_unique(*directories).sort_values("uid")
    assert table.uid.tolist() == list(range(JET_COUNT))
    assert table.event[::2].tolist() == table.event[1::2].tolist()
    assert table.event.value_counts().max() <= 6  # renumbering must not chain events together

    known = make_identity_table(open_samples(extract(paths[0]))[0].read()[:60], ["mass"])
    copy = open_samples(extract(paths[1]))[0].read()
    expected = np.where(copy.uid < 60, copy.uid, -1)
    assert find_known_jets(known, copy, ["mass"]).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "transform", [scale_momenta, move_constituents, round_to_decimals, round_to_float16]
)
@pytest.mark.parametrize("count", [2, 3, 30])
def test_find_known_jets_transformed_copies_are_known(jets, extract, transform, count):
    original = filter_constituents(drop_event_numbers(jets, None), ak.local_index(jets.pt) < count)
    original = original[ak.num(original.pt) > 1]
    directories = extract(original), extract(transform(original[::-1], np.random.default_rng(0)))
    known, copy = (open_samples(directory)[0].read() for directory in directories)
    positions = find_known_jets(make_identity_table(known, ["mass"]), copy, ["mass"])
    assert positions[::-1].tolist() == list(range(len(original)))
    assert read_unique(*directories).event.nunique() == len(original)


@pytest.mark.parametrize("rank", range(7))
def test_read_unique_jets_constituents_of_equal_pt_match_in_either_order(extract, rank):
    rng = np.random.default_rng(0)
    pt = np.sort(rng.uniform(5, 100, (50, 9)))[:, ::-1].copy()
    pt[:, rank + 1] = pt[:, rank]
    angles = {name: rng.normal(0, 0.3, pt.shape).tolist() for name in ("eta", "phi")}
    jets = ak.Array({"pt": pt.tolist(), **angles})
    copy = scale_momenta(move_constituents(jets[::-1], rng), rng)
    assert len(read_unique(extract(jets), extract(copy))) == 50


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_read_unique_jets_centered_half_precision_grid_jets_are_all_kept(extract, count):
    rng = np.random.default_rng(0)
    pt = 550 * rng.dirichlet(np.full(count, 3), 5000) * rng.uniform(0.9, 1.1, (5000, 1))
    angles = {name: rng.integers(0, 3, pt.shape) / 10 for name in ("eta", "phi")}
    angles = {name: values - values[:, :1] for name, values in angles.items()}
    jets = ak.Array({"pt": pt.astype(np.float16).astype(np.float32), **angles})
    assert len(read_unique(extract(jets))) == 5000


@pytest.mark.parametrize("offset", [0, 284500 * 10**9])
@pytest.mark.parametrize("is_old", [False, True])
def test_read_unique_jets_equal_event_numbers_keep_distinct_jets(
    jets, extract, make_old, offset, is_old
):
    numbered = ak.with_field(jets, offset + np.arange(JET_COUNT) % 60, "event")
    directories = [extract(numbered[:60]), extract(numbered[60:]), extract(numbered)]
    if is_old:
        make_old(directories[0])
        make_old(directories[1])
    assert read_unique(*directories[:2]).uid.tolist() == list(range(JET_COUNT))
    assert read_unique(*directories).uid.tolist() == list(range(JET_COUNT))


def test_find_known_jets_equal_event_numbers_are_not_matches(jets, extract):
    numbered = ak.with_field(jets, np.arange(JET_COUNT) % 60, "event")
    first, second = (
        open_samples(extract(part))[0].read() for part in (numbered[:60], numbered[60:])
    )
    assert (find_known_jets(make_identity_table(first, ["mass"]), second, ["mass"]) == -1).all()


def test_read_unique_jets_towers_on_grid_are_distinct(extract):
    rng = np.random.default_rng(0)
    angles = {name: rng.integers(0, 3, (5000, 4)) / 10 for name in ("eta", "phi")}
    jets = ak.Array({"pt": rng.uniform(100, 200, (5000, 4)), **angles})
    table = read_unique(extract(jets))
    assert len(table) == 5000
    assert table.event.nunique() > 4950


@pytest.mark.parametrize("min_et", [0, 1])
def test_read_unique_jets_tower_skim_equals_original(tmp_path, extract, min_et):
    with uproot.open({DATA / "top.root": "Delphes"}) as tree:
        towers = {k: tree[f"Tower.{k}"].array() for k in ("ET", "Eta", "Phi", "Eem", "Ehad")}
    is_kept = (abs(towers["Eta"]) < 4) & (towers["ET"] > min_et)
    with uproot.recreate(tmp_path / "skim.root") as file:
        file.mktree("Events", {f"Tower_{k}": values[is_kept] for k, values in towers.items()})
    original, skim = extract(DATA / "top.root"), extract(tmp_path / "skim.root")
    expected, table = read_unique(original), read_unique(original, skim)
    assert table.entry.is_unique
    pd.testing.assert_frame_equal(table[: len(expected)], expected)


def test_read_unique_jets_old_skim_keeps_changed_jets_in_one_event(jets, extract, make_old):
    original = drop_event_numbers(jets, None)
    skim = filter_constituents(original, (ak.local_index(original.pt) < 5) | (original.uid >= 10))
    directories = [extract(original), extract(skim)]
    for directory in directories:
        make_old(directory)
    table = read_unique(*directories)
    assert len(table) > JET_COUNT
    assert table.event.nunique() == len(table[["uid", "event"]].drop_duplicates()) == JET_COUNT


def test_read_unique_jets_skim_with_other_jet_of_event_is_linked_by_number(tmp_path, extract):
    rng = np.random.default_rng(0)
    towers = {
        "ET": rng.uniform([260, 260, 250, 250], [290, 290, 255, 255], (40, 4)),
        "Eta": rng.normal([2, 2, 0, 0], 0.05, (40, 4)),
        "Phi": rng.normal([0, 0, 3, 3], 0.05, (40, 4)),
    }
    branches = {f"Tower_{name}": ak.from_regular(values) for name, values in towers.items()}
    # In every fourth event the skim removes the leading jet, so that the other is selected.
    is_kept = (branches["Tower_Eta"] < 1) | (np.arange(40) % 4 > 0)
    skim = {name: values[is_kept][8:] for name, values in branches.items()}
    for name, arrays, start in (("full", branches, 0), ("skim", skim, 8)):
        with uproot.recreate(tmp_path / f"{name}.root") as file:
            file.mktree("Delphes", arrays | {"Event_Number": np.arange(start, 40)})
    cuts = {"muon_veto": False, "pt_min": 400}
    table = read_unique(extract(list(tmp_path.glob("*.root")), jets=cuts))
    assert len(table) == 48
    assert table.event.nunique() == len(table[["event", "event_number"]].drop_duplicates()) == 40


def test_read_unique_jets_copies_with_two_decimals_count_once(jets, extract):
    original = drop_event_numbers(jets[ak.sum(jets.pt > 3, axis=1) > 4], None)
    copy = map_coordinates(original[::-1], lambda values: values.round(2))
    assert len(read_unique(extract(original), extract(copy))) == len(original)


def test_read_unique_jets_small_jets_between_copies_count_once(jets, extract):
    counts = np.resize([30, 1, 2, 30], JET_COUNT)
    original = filter_constituents(drop_event_numbers(jets, None), ak.local_index(jets.pt) < counts)
    rng = np.random.default_rng(0)
    first, last = np.flatnonzero(ak.num(original.pt) > 7)[[5, -1]]
    copy = scale_momenta(move_constituents(original[first : last + 1], rng), rng)
    directories = extract(original), extract(copy)
    assert read_unique(*directories).uid.tolist() == list(range(JET_COUNT))
    known, table = (open_samples(directory)[0].read() for directory in directories)
    positions = find_known_jets(make_identity_table(known, ["mass"]), table, ["mass"])
    assert positions.tolist() == table.uid.tolist()


def test_read_unique_jets_skim_before_original_keeps_original(jets, extract):
    original = ak.with_field(jets, 0.5, "max_quark_dr")
    skims = [jets, drop_soft_constituents(original, np.random.default_rng(0))]
    table = read_unique(*map(extract, [*skims, original]), columns=["uid", "n"]).sort_values("uid")
    assert (table.max_quark_dr == 0.5).all()
    assert table.n.tolist() == ak.num(jets.pt).tolist()


def test_open_samples_parent_of_feature_directory_is_rejected(jets_file, tmp_path):
    out = tmp_path / "features/top"
    toptag.extract_features(jets_file("jets"), out, overrides={"features.names": "mass"})
    with pytest.raises(InputError, match=r"includes the features in .*top; give each"):
        open_samples(out.parent)


def test_read_unique_jets_other_energy_scale_counts_once(jets, extract):
    assert len(read_unique(extract(jets), extract(jets, jets={"energy_scale": 1.05}))) == JET_COUNT


def test_read_unique_jets_conflicting_labels_are_rejected(jets, extract):
    with pytest.raises(InputError, match=r"under another label \(gluon and top\)"):
        read_unique(extract(jets), extract(jets[:5], label="gluon"))


def test_read_unique_jets_repeats_within_cross_section_are_rejected(jets, extract):
    with pytest.raises(InputError, match=r"5 of its jets are repeated.*cross_section"):
        read_unique(extract(ak.concatenate([jets, jets[:5]]), cross_section=1))


@pytest.mark.parametrize("names", [["a"], ["a", "b", "count"]])
def test_read_unique_jets_flat_copies_count_once(tmp_path, names):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=list("abc"))
    frame = frame.assign(count=rng.integers(3, size=500), label=rng.choice(["sig", "bkg"], 500))
    shuffled = frame.sample(frac=1.5, replace=True, random_state=0)
    shuffled.assign(label=shuffled.label.str.title()).to_csv(tmp_path / "copy.csv", index=False)
    table = read_unique(frame, tmp_path / "copy.csv", columns=names)
    assert table.a.tolist() == frame.a.tolist()
    assert table.label.nunique() == 2
    assert table.event.is_unique


def test_read_unique_jets_flat_copy_with_other_weights_counts_once():
    frame = pd.DataFrame(np.random.default_rng(0).random((500, 3)), columns=["a", "b", "Weight"])
    assert len(read_unique(frame, frame.assign(Weight=2 * frame.Weight), columns=["a"])) == 500


def draw_features(rng, count):
    mass = rng.normal(170, 20, count)
    columns = {"mass": mass, "scaled_mass": 1.1 * mass, "count": rng.poisson(40, count)}
    columns |= {
        "tau21": rng.random(count),
        "tau32": rng.random(count),
        "eta": rng.normal(size=count),
    }
    columns["D3"] = np.where(rng.random(count) < 0.1, np.nan, rng.lognormal(0, 3, count))
    return pd.DataFrame(columns)


@pytest.mark.parametrize("float_format", ["%.6g", "%.4g", "%.6f", "%.3f"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_read_unique_jets_rounded_flat_copies_count_once(tmp_path, float_format, dtype):
    frame = draw_features(np.random.default_rng(0), 3000).astype(dtype).assign(uid=range(3000))
    shuffled = frame[1000:].sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "copy.csv", index=False, float_format=float_format)
    table = read_unique(frame[:2000], tmp_path / "copy.csv", columns=list(frame.columns[:-1]))
    assert len(table) == 3000
    assert table.entry[2000:].tolist() == np.flatnonzero(shuffled.uid >= 2000).tolist()


@pytest.mark.parametrize("float_format", [None, "%.6g", "%.4f"])
def test_find_known_jets_flat_copies_with_missing_values_are_known(tmp_path, float_format):
    frame = draw_features(np.random.default_rng(0), 3000)[["mass", "tau21", "tau32", "D3"]]
    frame.loc[:19, "tau21":] = np.nan
    frame[::-1].to_csv(tmp_path / "copy.csv", index=False, float_format=float_format)
    known = make_identity_table(read_unique(frame[:2000]), frame.columns)
    positions = find_known_jets(known, read_unique(tmp_path / "copy.csv"), frame.columns)
    assert positions[::-1].tolist() == [*range(2000), *[-1] * 1000]


def test_read_unique_jets_flat_copies_without_any_value_count_once_by_entry(tmp_path):
    frame = draw_features(np.random.default_rng(0), 500)
    frame.loc[:19] = np.nan
    frame.to_parquet(tmp_path / "copy.parquet")
    assert len(read_unique(frame, tmp_path / "copy.parquet")) == 500


def test_read_unique_jets_rounded_rows_that_may_coincide_are_kept_and_linked():
    frame = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"])
    table = read_unique(frame, frame[::-1].round(4))
    assert len(table) == 4000
    assert np.mean(table.event[:2000].to_numpy() == table.event[:1999:-1].to_numpy()) > 0.99


def test_read_unique_jets_discrete_flat_rows_are_all_kept():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(5000, 2)).round(1), columns=["a", "b"])
    frame = frame.assign(count=rng.integers(3, size=5000), label=rng.integers(2, size=5000))
    table = read_unique(frame)
    assert table.event.nunique() == 5000
    known = make_identity_table(table, ["a", "b"])
    assert find_known_jets(known, table, ["a", "b"]).tolist() == list(range(5000))
    assert (find_known_jets(known, read_unique(frame[::2]), ["a", "b"]) == -1).all()


def test_read_unique_jets_own_entry_and_source_columns_are_prefixed():
    frame = pd.DataFrame({"a": [0.1, 0.2], "entry": [7, 9], "source": ["data", "simulation"]})
    table = read_unique(frame)
    assert table.input_entry.tolist() == [7, 9]
    assert table.input_source.tolist() == ["data", "simulation"]
    with pytest.raises(InputError, match="refer to it as input_entry"):
        read_unique(frame, columns=["a", "entry"])
