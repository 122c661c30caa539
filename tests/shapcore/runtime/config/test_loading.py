from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from pydantic import Field

from shapcore import InputError
from shapcore.runtime.config.fields import (
    Choice,
    ConfigPath,
    Integer,
    ListOf,
    MappingOf,
    Nullable,
    NumberList,
    Settings,
)
from shapcore.runtime.config.loading import load_config, parse_assignments

type Basis = Literal["flavor", "evolution"]


ALIAS_CHAIN = "k0: &k0 [a, a]\n" + "".join(
    f"k{level + 1}: &k{level + 1} [{f'*k{level}, ' * 9}]\n" for level in range(10)
)


class Inner(Settings):
    width: float = 0.25
    table: Nullable[ConfigPath] = None


class Outer(Settings):
    name: str = "plain"
    inner: Inner = Inner()
    other: Inner = Inner()
    other_basis: Choice[Basis] = "flavor"
    flavor_basis: Choice[Basis] = "evolution"
    clip: bool = True
    count: Nullable[Integer] = 1
    x: NumberList[float] = ()
    files: ListOf[ConfigPath] = ()
    groups: MappingOf[ListOf[str]] = Field(default_factory=dict)


def write_config(directory, content):
    path = directory / "config.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_config_reads_windows_encodings(tmp_path, encoding):
    path = write_config(tmp_path, "name: é\r\ninner:\r\n  width: 1e-4\r\n".encode(encoding))
    assert load_config(Outer, path) == Outer(name="é", inner=Inner(width=1e-4))


def test_paths_resolve_against_config_file_or_working_directory(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    path = write_config(tmp_path, "inner: {table: a.dat, width: 3}")
    assert load_config(Outer, path).inner.table == tmp_path / "a.dat"
    arguments = load_config(Outer, path, parse_assignments(["inner.table=b.dat"]))
    assert (arguments.inner.table, arguments.inner.width) == (tmp_path / "elsewhere/b.dat", 3)


def test_override_leaves_equal_path_of_other_key_unchanged(tmp_path):
    path = write_config(tmp_path, "inner: {table: cov.npy}")
    settings = load_config(Outer, path, {"other.table": "cov.npy"})
    assert settings.inner.table == tmp_path / "cov.npy"
    assert settings.other.table == Path("cov.npy").resolve()


def test_comma_separates_paths_unless_part_of_existing_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run 1, é").mkdir()
    path = write_config(tmp_path / "run 1, é", "# defaults")
    for arguments, names in (("a,b/c", ["a", "b/c"]), ("run 1, é/c", ["run 1, é/c"])):
        files = load_config(Outer, path, {"files": arguments}).files
        assert files == tuple(tmp_path / name for name in names)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Flavour Basis: ' FLAVOUR'", {"flavor_basis": "flavor"}),
        ("INNER: {Width: '1E-4'}", {"inner": {"width": 1e-4}}),
        ("inner:\n\xa0\xa0width:\xa02\t# wide", {"inner": {"width": 2}}),
        ("inner:\n  # width: 2\nx:\ngroups:", {}),
        ("clip: No\ncount: None", {"clip": False, "count": None}),
        ("count: 1e5\nx: 1e-4, .5,", {"count": 100_000, "x": (1e-4, 0.5)}),
        ("count: 010\nx: 1", {"count": 10, "x": (1,)}),
        ("groups: {2011: a, HERA: [1.10]}", {"groups": {"2011": ("a",), "HERA": ("1.10",)}}),
    ],
)
def test_load_config_accepts_value_variants(tmp_path, content, expected):
    settings = load_config(Outer, write_config(tmp_path, content))
    assert settings.model_dump(exclude_defaults=True) == expected


@pytest.mark.parametrize("name", ["Top", "1.10", "007", "no", "None", "2024-13-01", "=", "a, b"])
def test_string_field_keeps_text_unchanged(tmp_path, name):
    assert load_config(Outer, write_config(tmp_path, f"name: {name}")).name == name


@pytest.mark.parametrize("name", ["run: 2", "run #2", "[new] run", "*.root", "%d", "=A1", "'s x"])
def test_assignment_keeps_text_unchanged(name):
    assert load_config(Outer, None, parse_assignments([f"name = {name}"])).name == name


def test_override_matches_key_variants(tmp_path):
    path = write_config(tmp_path, "Inner: {WIDTH: 1, table: a}\nflavour_basis: evolution")
    arguments = parse_assignments(["inner.Width=2", "Flavor-Basis=Flavour"])
    expected = Outer(inner=Inner(width=2, table=tmp_path / "a"), flavor_basis="flavor")
    assert load_config(Outer, path, arguments) == expected


@pytest.mark.parametrize(("arguments", "options"), [(["a=1", "A=2"], {}), (["a=1"], {"a": 2})])
def test_duplicate_override_is_rejected(arguments, options):
    with pytest.raises(InputError, match="'a' is given twice"):
        parse_assignments(arguments, options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("inner: {widht: 1}", "inner: unknown key 'widht'; did you mean 'width'"),
        ("name: a\nname: b", 'line 2: found duplicate key "name"'),
        ("inner: {width: wide}", "inner.width: input should be a valid number"),
        ("inner: {width: .nan}", "valid number"),
        ("inner: {width: inf}", "finite"),
        ("inner: {width: yes}", "valid number"),
        ("inner: {width: }", "inner.width: has no value"),
        ("inner: 3", "inner: must be a block"),
        ("x: 0,25", "decimal comma; write 0.25"),
        ("count: 1.5", "valid integer"),
        ("name: a\nName: b", "'name' is given twice, also as 'Name'"),
        ("flavor_basis: flavor\nflavour-basis: flavor", "given twice"),
        ("inner: {<<: {}, <<: {}}", "duplicate"),
        ("inner: {<<: {table: a}, width: 1, width: 2}", 'duplicate key "width"'),
        ("groups: {Jets: *JET*}", "put quotes around text that starts with"),
        ("groups: {My Jets: [[a]]}", "groups.My Jets.0: "),
        ("inner: {width: 1:30}", "valid number"),
        ("inner:\n\twidth: 1", "line 2: .*not tabs"),
        ("inner: [", "correct the YAML"),
        ("\n", "is empty"),
        pytest.param("x: " + "[" * 40 + "]" * 40, "more than 32 levels", id="nested"),
        pytest.param("x: " + "[" * 3000 + "]" * 3000, "nest", id="deeply-nested"),
        pytest.param(ALIAS_CHAIN, "more than 1,000,000 values", id="aliases"),
        ("inner: &a {<<: *a}", "refers to itself"),
        ("just words", "not a config"),
        (b"root\x00\x00\xf6\xfe", "not YAML text"),
        ("name: !!python/object/apply:os.getcwd []", "correct the YAML"),
    ],
)
def test_invalid_config_raises_one_line_error(tmp_path, content, message):
    with pytest.raises(InputError, match=f"config.yaml.*{message}") as caught:
        load_config(Outer, write_config(tmp_path, content))
    assert "\n" not in str(caught.value)


def test_load_config_accepts_numpy_values():
    settings = load_config(Outer, {"x": np.array([0.0, 0.5]), "count": np.int64(3)})
    assert (settings.x, settings.count) == ((0.0, 0.5), 3)
