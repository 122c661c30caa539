"""The `pdfshap` command. Each subcommand is one call of the Python interface."""

from pathlib import Path
from typing import Annotated

import typer

import pdfshap
from pdfshap.registry import STUDIES
from shapcore.runtime.cli import (
    OutOption,
    SchedulerOption,
    SeedOption,
    SetOption,
    limit_threads,
    make_app,
    merge_overrides,
)

app = make_app("Find which parton flavor is constrained where, and by which data.")

ConfigArgument = Annotated[
    Path, typer.Argument(help="YAML file that names the PDF, theory and data.")
]
JobsOption = Annotated[
    int | None, typer.Option(help="Cores to use (default: up to four).", callback=limit_threads)
]


def _add_study_command(name: str, summary: str) -> None:
    @app.command(name, help=summary)
    def run_command(
        config: ConfigArgument,
        out: OutOption,
        assignments: SetOption = None,
        seed: SeedOption = None,
        jobs: JobsOption = None,
        scheduler: SchedulerOption = None,
    ) -> None:
        from pdfshap.api import run_study

        overrides = merge_overrides(assignments, seed=seed)
        typer.echo(run_study(name, config, out, overrides, jobs, scheduler))


for _name, (_, _summary) in STUDIES.items():
    _add_study_command(_name, _summary)


@app.command()
def chi2(config: ConfigArgument, assignments: SetOption = None, seed: SeedOption = None) -> None:
    """Print the points and χ² of each data set, and the total, for each of the `members`."""
    table = pdfshap.chi2(config, overrides=merge_overrides(assignments, seed=seed))
    for (name, member), rows in table.groupby(["pdf", "member"], sort=False):
        title = f"{name} (member {member})"
        width = max(map(len, [title, *rows.data]))
        typer.echo(f"{title:<{width}}  {'points':>6}  {'chi2':>12}  {'chi2/point':>10}")
        for row in rows.itertuples():
            numbers = f"{row.points:>6}  {row.chi2:>12.3f}  {row.chi2_per_point:>10.3f}"
            typer.echo(f"{row.data:<{width}}  {numbers}")
    # On standard error, so that the output stays one table.
    typer.echo(f"χ² uses the {table.attrs['covariance']}.", err=True)


@app.command()
def fetch(name: Annotated[str, typer.Argument(help="A PDF set's name or a theory's id.")]) -> None:
    """Download a PDF set or an NNPDF theory into the cache, and print its directory."""
    from pdfshap.storage.downloads import fetch_resource

    typer.echo(fetch_resource(name))


@app.command()
def demo(out: OutOption = Path("demo/pdfshap"), jobs: JobsOption = None) -> None:
    """Run a study on the bundled starter set, with no network."""
    typer.echo(pdfshap.demo(out, jobs=jobs))


@app.command()
def configs(
    out: Annotated[Path, typer.Option(help="Directory for the copies.")] = Path("configs"),
) -> None:
    """Copy the example configs into a directory. Existing files are kept."""
    from shapcore.runtime.config.examples import copy_configs

    typer.echo(copy_configs(out, "pdf/*.yaml"))
