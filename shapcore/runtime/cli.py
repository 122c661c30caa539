"""Options and error handling common to both commands. It imports little, so that --help is fast."""

import _thread
import atexit
import gc
import os
import sys
import threading
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from shapcore.errors import InputError

_INTERRUPTED_STATUS = 130  # 128 + SIGINT, as in shells


def limit_threads(jobs: int | None) -> int | None:
    """Limit the thread pools of native libraries to `jobs`. Call it before they are imported."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # On a shared machine, XGBoost's idle threads would spin while its working ones wait for a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    if jobs and jobs > 0:
        os.environ["OMP_NUM_THREADS"] = str(jobs)
    return jobs


OutOption = Annotated[
    Path, typer.Option("--out", help="Directory for the results; a rerun resumes.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", help="YAML file of settings.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override one setting; may be repeated."),
]
SeedOption = Annotated[int | None, typer.Option("--seed", help="Seed of every random choice.")]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", help="Cores to use (default: all).", callback=limit_threads)
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Compute on the dask cluster at tcp://HOST:PORT."),
]


def _handle_unraisable(unraisable: Any) -> None:
    """Repeat a Ctrl-C that Python discards because it arrived in a callback from C code."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.1, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)


class _CommandGroup(TyperGroup):
    """Reports invalid input and interruptions in one line, without a traceback."""

    def invoke(self, ctx: Any) -> Any:
        # Garbage collection during the import of libraries takes a third of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        sys.unraisablehook = _handle_unraisable
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            typer.echo("interrupted; run the same command to resume", err=True)
            raise typer.Exit(_INTERRUPTED_STATUS) from None
        except InputError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            message = f"{cause}; check the path, its permissions and the free space"
        typer.echo(f"error: {' '.join(message.splitlines())}", err=True)
        raise typer.Exit(1)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"hepshap {version('hepshap')}")
        raise typer.Exit


def _parse_common_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def make_app(summary: str) -> typer.Typer:
    """Return a command group that reports bad input in one line, with exit status 1."""
    return typer.Typer(
        cls=_CommandGroup,
        callback=_parse_common_options,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def merge_overrides(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """Return the overrides from the `--set` arguments and the named `options` that are not None."""
    from shapcore.runtime.config.loading import parse_assignments

    explicit_options = {key: value for key, value in options.items() if value is not None}
    return parse_assignments(assignments, explicit_options)
