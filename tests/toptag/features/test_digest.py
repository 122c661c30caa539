import sys
from types import ModuleType

import pytest

from toptag.features.digest import hash_function

IMPORTS = "import dataclasses, datetime, enum, functools, re, types, numpy as np, pandas as pd\n"
USE_VALUE = "\nf = lambda pt: value"
# The source of a function `f`, and two values for its placeholder.
EDITS = [
    ("f = lambda pt: pt[:{}].sum()", 2, 5),
    ("f = lambda pt: pt[{}, 0]", "...", "None"),
    ("f = lambda pt: len(pt) in {{1, {}}}", 2, 3),
    ("f = lambda pt: pt * {}", "1j", "2j"),
    ("f = lambda pt: {}", "b'a'", "b'b'"),
    ("power = {}\nf = lambda pt: sum(x**power for x in pt)", 1, 2),
    ("def g(x): return x + {}\nf = lambda pt: f(g(pt))", 1, 2),
    ("f = functools.partial(lambda pt, k: pt[k], k={})", 1, 2),
    ("f = functools.cache(lambda pt: {})", 1, 2),
    ("g = lambda pt: 1\nf = functools.wraps(g)(lambda pt: {} * g(pt))", 2, 3),
    ("class F:\n def __call__(self, pt): return {}\nf = F()", 1, 2),
    ("class F:\n @staticmethod\n def g(pt): return {}\nf = lambda pt: F.g(pt)", 1, 2),
    ("class F:\n k = {}\nf = lambda pt: F.k", 1, 2),
    ("value = np.{}" + USE_VALUE, "sum", "max"),
    ("value = np.{}" + USE_VALUE, "sqrt", "log"),
    ("value = np.arange(5000) == {}" + USE_VALUE, 2000, 2001),
    ("value = np.bool_({})" + USE_VALUE, 0, 1),
    ("value = range({})" + USE_VALUE, 1, 2),
    ("value = re.compile('{}')" + USE_VALUE, "a", "b"),
    ("value = pd.DataFrame({{'a': [{}]}})" + USE_VALUE, 1, 2),
    ("value = types.SimpleNamespace(k={}); value.cycle = value" + USE_VALUE, 1, 2),
    ("value = enum.Enum('Axis', 'a b').{}" + USE_VALUE, "a", "b"),
    ("@dataclasses.dataclass(frozen=True)\nclass C:\n k: int\nvalue = C({})" + USE_VALUE, 1, 2),
]


def hash_source(source):
    namespace = {"__name__": __name__}
    exec(IMPORTS + source, namespace)
    return hash_function(namespace["f"])


@pytest.mark.parametrize(("template", "first", "second"), EDITS)
def test_digest_changes_only_with_definition(template, first, second):
    digest = hash_source(template.format(first))
    assert hash_source("# A comment.\n" + template.format(first)) == digest
    assert hash_source(template.format(second)) != digest


def test_digest_stored_by_version_0_2_is_unchanged():
    source = "power = 2\ndef f(pt, eta, phi):\n return np.sqrt(np.sum(pt**power)) / np.sum(pt)"
    assert hash_source(source) == "441c857c798f383d"


@pytest.mark.parametrize(
    "source",
    [
        "import helpers\nf = lambda pt: helpers.scale(pt)",
        "import helpers\nf = lambda pt: helpers.FACTOR * pt",
        "from helpers import scale\nf = lambda pt: scale(pt)",
    ],
)
def test_digest_changes_only_with_used_values_of_user_module(source, monkeypatch):
    helpers = ModuleType("helpers")
    helpers.__file__ = "helpers.py"
    exec("FACTOR, UNUSED = 2, 0\ndef scale(pt): return FACTOR * pt", vars(helpers))
    monkeypatch.setitem(sys.modules, "helpers", helpers)
    digest = hash_source(source)
    helpers.UNUSED = 1
    assert hash_source(source) == digest
    helpers.FACTOR = 3
    assert hash_source(source) != digest
