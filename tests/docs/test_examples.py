"""Run the examples of each page of the manual, in order.

CONTRIBUTING.md explains the comments that control this.
"""

import doctest
import glob
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

import pdfshap.cli
import toptag.cli
from pdfshap.config import FoldsSettings, ImpactSettings, RegionsSettings
from pdfshap.config.ensembles import UncertaintySettings
from shapcore import InputError
from shapcore.runtime.config.loading import load_config
from shapcore.runtime.config.yaml_files import read_yaml
from toptag.features.custom import OBSERVABLES
from toptag.generation.settings import GenerationSettings
from toptag.settings import ExtractionSettings
from toptag.studies.settings import StudySettings
from toptag.training.settings import TrainingSettings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
APPS = {"toptag": toptag.cli.app, "pdfshap": pdfshap.cli.app}
NEVER_RUN = re.compile(
    r"(pip|uv|conda|micromamba|git|make)\b|.* --scheduler\b|toptag (generate|study configs/paper)"
)
SHELL_SYNTAX = re.compile(r"[|&;<>$`]")
DIRECTIVE = re.compile(r"<!--\s*(skip|file|setup):\s*(\S.*?)\s*-->", re.DOTALL)


@dataclass(frozen=True)
class Example:
    language: str
    text: str
    line: int
    skip: str | None = None
    file: str | None = None


def iter_examples(page):
    """Yield the fenced blocks and the hidden setup commands of a page."""
    directives = {}
    for token in MarkdownIt().parse(page):
        if token.type == "fence":
            yield Example(token.info.strip(), token.content, token.map[0] + 1, **directives)
            directives = {}
        for kind, text in DIRECTIVE.findall(token.content) if token.type == "html_block" else ():
            if kind == "setup":
                yield Example("sh", text, token.map[0] + 1)
            else:
                directives[kind] = text


def check_command(words):
    """Parse a command without running it, and check that the shipped files that it names exist."""
    for word in words:
        if word.startswith(("configs/", "scripts/")):
            assert glob.glob(word), f"{word} is not in the repository"  # noqa: PTH207
    if words[0] in APPS and "--help" not in words:
        get_command(APPS[words[0]]).commands[words[1]].make_context(words[1], words[2:])


def run_command(line, words):
    """Run our own commands in this process, which saves their imports, and others in bash."""
    if words[0] == "export":
        os.environ.update(os.path.expandvars(word).split("=", 1) for word in words[1:])
    elif words[0] in APPS and not SHELL_SYNTAX.search(shlex.join(words)):
        arguments = [path for word in words[1:] for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        result = CliRunner().invoke(APPS[words[0]], arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", line], check=True)


def run_shell_block(example, namespace):
    for line in example.text.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            if example.skip or NEVER_RUN.match(line.strip()):
                check_command(words)
            else:
                run_command(line, words)


def run_python_block(example, namespace):
    code = compile("\n" * example.line + example.text, namespace["__file__"], "exec")
    if not example.skip and not example.file:
        exec(code, namespace)


def run_doctest_block(example, namespace):
    test = doctest.DocTestParser().get_doctest(example.text, namespace, "", None, example.line)
    if not example.skip:
        runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
        assert not runner.run(test, clear_globs=False).failed
        namespace.update(test.globs)


def validate_yaml_block(example, namespace):
    """Require that some command takes these keys, in addition to its required ones."""
    Path("example.yaml").write_text(example.text, encoding="utf-8")
    content, study = read_yaml(Path("example.yaml")), read_yaml(Path("study.yaml"))
    if example.skip:
        return
    errors = []
    for model, required_keys in {
        ExtractionSettings: {},
        TrainingSettings: {},
        GenerationSettings: {} if "file" in content else {"process": "top"},
        StudySettings: {"samples": [{"files": "top", "label": "top"}]},
        FoldsSettings: study,
        ImpactSettings: study | {"candidates": "HERA_CC_*"},
        RegionsSettings: study,
        UncertaintySettings: study,
    }.items():
        try:
            load_config(model, required_keys | content)
        except InputError as error:
            errors.append(f"{model.__name__}: {error}")
        else:
            return
    raise AssertionError("\n".join(["no command takes this YAML", *errors]))


BLOCK_HANDLERS = {
    "sh": run_shell_block,
    "python": run_python_block,
    "pycon": run_doctest_block,
    "yaml": validate_yaml_block,
}


def run_page(page, name):
    namespace = {"__name__": "__main__", "__file__": name}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with mock.patch.dict(os.environ, PATH=path), mock.patch.dict(OBSERVABLES):
        for example in iter_examples(page):
            try:
                assert example.language, "name the block's language, or `text`"
                if example.file:
                    Path(example.file).write_text(example.text, encoding="utf-8")
                if example.language in BLOCK_HANDLERS:
                    BLOCK_HANDLERS[example.language](example, namespace)
            except Exception as error:
                raise AssertionError(f"{name}:{example.line}: {error}") from error
            finally:
                plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_run(page, working_directory):
    run_page(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("```sh\ntoptag inspect absent.root\n```", "absent.root"),
        ("```sh\nfalse | cat\n```", "exit status 1"),
        ("<!-- skip: slow -->\n```sh\ntoptag train a --out b --trails 3\n```", "--trails"),
        ("```sh\ntoptag generate configs/absent.yaml --out a\n```", "not in the repository"),
        ("<!-- skip: slow -->\n```python\n1 / 0\n```\n```python\nabsent\n```", "absent"),
        ("```pycon\n>>> 1 + 1\n3\n```", "page:1"),
        ("```yaml\njets: {raduis: 0.8}\n```", "raduis"),
        ("```\ntoptag demo\n```", "language"),
    ],
)
def test_run_page_detects_invalid_example(page, cause, working_directory):
    with pytest.raises(AssertionError, match=cause):
        run_page(page, "page")
