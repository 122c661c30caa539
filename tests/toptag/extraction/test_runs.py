import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import awkward as ak
import pandas as pd
import pytest
import uproot
from typer.testing import CliRunner

import toptag
from shapcore.errors import InputError
from shapcore.runtime.config.fields import Settings
from shapcore.runtime.run_directory import RunDirectory, RunKind
from toptag.cli import app
from toptag.extraction import runner
from toptag.extraction.api import extract_features, feature_cutflow, read_features
from toptag.extraction.feature_directory import hash_features, read_feature_definition
from toptag.features.compute import observable
from toptag.features.custom import OBSERVABLES
from toptag.settings import ExtractionSettings

SMALL = {"shard_size": 10, "features.names": ["mass", "C2_b1"]}
TOPS = files("toptag") / "data/top.root"


def get_modification_times(directory):
    return {path.name: path.stat().st_mtime_ns for path in directory.glob("*.parquet")}


def test_extract_features_any_shard_size_keeps_input_order(jets_file, tmp_path):
    inputs = [jets_file("b", 125, row_group_size=17), jets_file("a", 3, seed=1)]
    expected = toptag.compute_features(ak.concatenate([ak.from_parquet(path) for path in inputs]))
    tables = []
    for size, jobs in [(5000, 1), (11, 2)]:
        out = tmp_path / str(size)
        extract_features(inputs, out, overrides={"shard_size": size}, jobs=jobs)
        tables += [pd.read_parquet(out), read_features(out)]
    assert all(table.equals(tables[0]) for table in tables)
    assert tables[0][expected.columns].equals(expected)
    assert tables[0].entry.tolist() == [*range(125), 0, 1, 2]
    assert tables[0].event.is_unique


def test_custom_observable_runs_in_worker_processes(jets_file, out, monkeypatch):
    monkeypatch.setattr(runner, "MIN_ENTRIES_FOR_PROCESSES", 0)
    monkeypatch.setitem(OBSERVABLES, "weighted", None)

    def define(factor):
        observable(lambda pt, eta, phi: factor * len(pt), "weighted")

    path, settings = jets_file("a"), SMALL | {"features.names": ["weighted"]}
    for _ in range(2):
        define(3)
        extract_features(path, out, overrides=settings, jobs=2)
    assert read_features(out).weighted.tolist() == [24] * 25
    define(4)
    with pytest.raises(InputError, match=r"other settings \(observables\.weighted"):
        extract_features(path, out, overrides=settings)


def test_killed_run_resumes(jets_file, out, tmp_path, launch):
    path = jets_file("a", 300, row_group_size=10)
    arguments = "features", path, "--out", out, *(f"--set={key}={SMALL[key]}" for key in SMALL)
    process = launch("toptag", *arguments, until=lambda: any(out.glob("part-*")), at_most=20)
    process.kill()
    process.wait()
    with pytest.raises(InputError, match="unfinished"):
        read_features(out)
    with pytest.raises(ValueError, match="UNFINISHED"):
        pd.read_parquet(out)
    before = {
        name: stamp
        for name, stamp in get_modification_times(out).items()
        if name.startswith("part")
    }
    extract_features(path, out, overrides=SMALL)
    assert before.items() < get_modification_times(out).items()
    extract_features(path, tmp_path / "whole", overrides=SMALL | {"shard_size": 5000})
    assert pd.read_parquet(out).equals(pd.read_parquet(tmp_path / "whole"))


@pytest.mark.parametrize("remedy", ["skip", "repair", "drop", "skip, then repair"])
def test_damaged_file_stops_run_and_keeps_shards(jets_file, out, remedy):
    inputs = [jets_file(name, seed=seed) for seed, name in enumerate("abc")]
    inputs[1].write_bytes(inputs[1].read_bytes()[:-100])
    with pytest.raises(InputError, match=r"b: truncated.*skip_damaged=true"):
        extract_features(inputs, out, overrides=SMALL)
    kept = get_modification_times(out)
    assert len(kept) == 3
    with pytest.raises(ValueError, match="UNFINISHED"):
        pd.read_parquet(out)
    if "skip" in remedy:
        run = extract_features(inputs, out, overrides=SMALL | {"skip_damaged": True})
        assert "b: skipped, truncated" in str(run)
        assert list(feature_cutflow(out).skipped) == [str(inputs[1])]
    if "repair" in remedy:
        jets_file("b", seed=1)
        assert not extract_features(inputs, out, overrides=SMALL).cutflow.skipped
    if remedy == "drop":
        extract_features(inputs[::2], out, overrides=SMALL)
    assert kept.items() < get_modification_times(out).items()
    expected = inputs if "repair" in remedy else inputs[::2]
    assert pd.read_parquet(out).source.tolist() == [str(p) for p in expected for _ in range(25)]


def test_unfinished_sample_directory_is_rejected(tmp_path, out):
    sample = tmp_path / "top"
    kind = RunKind("toptag generate", outputs=("*.root",), final_output="_sample.json")
    with RunDirectory(sample, kind).open(Settings(), {}):
        shutil.copy(TOPS, sample)
    with pytest.raises(InputError, match="top: an unfinished sample"):
        extract_features(tmp_path, out)
    extract_features(sample / "*.root", out, overrides=SMALL)
    (sample / "_sample.json").touch()
    extract_features(sample, out, overrides=SMALL)


def test_repeated_file_counts_once(jets_file, out, tmp_path):
    path = jets_file("a")
    run = extract_features([path, path, shutil.copy(path, tmp_path / "copy")], out, overrides=SMALL)
    assert len(read_features([out, out])) == run.cutflow.jets == 25
    assert f"copy: the same file as {path}, counted once" in str(run)


def test_rerun_with_other_settings_or_inputs_is_rejected(jets_file, out):
    first, second = jets_file("a"), jets_file("b", seed=1)
    extract_features(first, out, overrides=SMALL)
    table, before = read_features(out), get_modification_times(out)
    extract_features(first, out, overrides=SMALL)
    for changes in [{"label": "gluon"}, {"overrides": SMALL | {"features.axes": "kt"}}]:
        with pytest.raises(InputError, match="other settings"):
            extract_features(first, out, **{"overrides": SMALL} | changes)
    for inputs in [lambda: second, lambda: [first, second], lambda: jets_file("a", seed=2)]:
        with pytest.raises(InputError, match="other inputs"):
            extract_features(inputs(), out, overrides=SMALL)
    assert get_modification_times(out) == before
    assert read_features(out).equals(table)


def test_label_renames_one_class_and_rejects_several(jets_file, out):
    with pytest.raises(InputError, match="gluon, top, which would all become top"):
        extract_features(jets_file("a", labels=["top", "gluon"]), out, label="top")
    one_class_per_shard = jets_file("a", count=2, labels=["top", "gluon"])
    with pytest.raises(InputError, match="gluon, top, which would all become top"):
        extract_features(one_class_per_shard, out, label="top", overrides={"shard_size": 1})
    extract_features(jets_file("a", labels=["qcd"]), out, label="gluon", overrides=SMALL)
    assert set(read_features(out).label) == {"gluon"}


def test_builtin_labels_ignore_letter_case(jets_file, tmp_path):
    path = jets_file("a", labels=["Top", "GLUON", "Mine"])
    extract_features(path, tmp_path / "own", overrides=SMALL)
    assert set(read_features(tmp_path / "own").label) == {"top", "gluon", "Mine"}
    extract_features(jets_file("b"), tmp_path / "given", label=" Quark", overrides=SMALL)
    assert set(read_features(tmp_path / "given").label) == {"quark"}


def test_read_features_rejects_incomplete_table(jets_file, out, tmp_path):
    extract_features(jets_file("a"), out, overrides=SMALL)
    assert list(read_features(out, ["mass", "label"])) == ["mass", "label"]
    with pytest.raises(InputError, match=r"has no column 'C2' \(did you mean 'C2_b1'"):
        read_features(out, ["C2_b2", "C2"])
    with pytest.raises(InputError, match="give the --out directory of `toptag features`"):
        read_features(tmp_path)
    min(out.glob("part-*")).unlink()
    with pytest.raises(InputError, match="shards were removed or added"):
        read_features(out)


def test_dump_definition_omits_energy_scale_and_names(out):
    extract_features(TOPS, out, overrides=SMALL | {"jets.energy_scale": 1.1, "shard_size": 500})
    assert read_feature_definition(out).settings.jets.energy_scale == 1.1
    assert (
        read_feature_definition(out).settings.dump_definition()
        == ExtractionSettings().dump_definition()
    )
    assert ExtractionSettings(features={"axes": "kt"}).dump_definition()["features"]["axes"] == "kt"


def test_write_jets_output_gives_features_of_events(tmp_path):
    path = tmp_path / "jets.parquet"
    for _ in range(2):
        toptag.write_jets(TOPS, path, label="top", overrides={"shard_size": 40})
    assert [file.name for file in tmp_path.iterdir()] == ["jets.parquet"]
    runs = [
        extract_features(TOPS, tmp_path / "a", label="top"),
        extract_features(path, tmp_path / "b"),
    ]
    tables = (read_features(run.path).drop(columns=["source", "entry"]) for run in runs)
    pd.testing.assert_frame_equal(*tables, rtol=1e-9)
    with pytest.raises(InputError, match="holds the result of another run"):
        toptag.write_jets(TOPS, path, label="gluon")


def test_cli_inspect_and_features_print_same_cutflow(out):
    def invoke(*arguments):
        return CliRunner().invoke(app, [str(argument) for argument in arguments])

    inspected = invoke("inspect", TOPS)
    assert inspected.exit_code == 0
    assert "Tower" in inspected.stdout
    extracted = invoke(
        "features", TOPS, "--out", out, "--set", "features.names=[tau,softdrop_mass]"
    )
    assert feature_cutflow(out).format_table() in inspected.stdout
    assert str(feature_cutflow(out)) in extracted.stdout
    assert {"pruned_tau32_b1", "softdrop_mass"} < set(read_features(out))
    refused = invoke("features", TOPS, "--out", out, "--set", "jets.raduis=0.8")
    assert refused.exit_code == 1
    assert refused.stderr.endswith("did you mean 'radius'?\n")


def test_output_with_colon_in_name_is_written(jets_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toptag.write_jets(jets_file("a"), "at:1/my jets:1.parquet")
    extract_features("at:1", "run:1", overrides=SMALL)
    assert len(read_features("run:1")) == 25


def test_failing_observable_error_names_entry(jets_file, out, monkeypatch):
    monkeypatch.setitem(OBSERVABLES, "ninth", None)
    observable(lambda pt, eta, phi: pt[8], "ninth")
    with pytest.raises(InputError, match=r"a: entry 0, with 8 constituents.*'ninth' raised Index"):
        extract_features(jets_file("a"), out, overrides={"features.names": "ninth"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": " "}, "the label is empty"),
        ({"overrides": {"radius": 0.8}}, "did you mean 'jets.radius'"),
        ({"overrides": {"features.names": "tau32", "jets.pt_max": "none"}}, "mean 'tau32_b1'"),
    ],
)
def test_invalid_option_error_suggests_valid_name(out, options, message):
    with pytest.raises(InputError, match=message):
        extract_features(TOPS, out, **options)


def test_inspect_compiles_nothing(tmp_path):
    script = f"import toptag; print(toptag.inspect_file({str(TOPS)!r}))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.startswith(str(TOPS))
    assert "for 10 of the first 10 jets" in printed
    assert not list(tmp_path.rglob("*.nbi"))


def test_hash_features_changes_when_skipped_input_is_repaired(jets_file, out, tmp_path):
    def extract_and_hash():
        extract_features(inputs, out, overrides=SMALL | {"shard_size": 99, "skip_damaged": True})
        return hash_features(out)

    # A ROOT file keeps its digest when a basket is corrupted, so only the skipping tells.
    inputs = [jets_file("a", 99, labels=["top", "gluon"]), Path(shutil.copy(TOPS, tmp_path))]
    with uproot.open(TOPS) as file:
        basket = int(file["Delphes/Tower/Tower.ET"].member("fBasketSeek")[0])
    with inputs[1].open("r+b") as stream:
        stream.seek(basket + 200)
        stream.write(bytes(100))
    digest = extract_and_hash()
    assert list(feature_cutflow(out).skipped) == [str(inputs[1])]
    assert extract_and_hash() == digest
    shutil.copy(TOPS, tmp_path)
    assert extract_and_hash() != digest
