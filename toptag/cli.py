"""The `toptag` command. Each subcommand is one call of the Python interface."""

from pathlib import Path
from typing import Annotated

import typer

import toptag
from shapcore.errors import InputError
from shapcore.runtime.cli import (
    ConfigOption,
    JobsOption,
    OutOption,
    SchedulerOption,
    SeedOption,
    SetOption,
    make_app,
    merge_overrides,
)

app = make_app("Train a jet tagger and explain it with Shapley values.")

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Event or jet files, directories, globs or URLs."),
]
Label = Annotated[
    str | None, typer.Option(help="The class of the jets: top, W, Z, H, gluon, quark or any name.")
]
Run = Annotated[Path, typer.Argument(help="The --out directory of `toptag train`.")]
Config = Annotated[Path, typer.Argument(help="YAML file of settings; see `toptag configs`.")]
Features = Annotated[Path, typer.Argument(help="The --out directory of `toptag features`.")]
OutFile = Annotated[Path, typer.Option("--out", help="Parquet file to write.")]
Model = Annotated[
    Path, typer.Argument(help="A tagger's directory, or an ONNX file with its preprocess.json.")
]
SignalClass = Annotated[str | None, typer.Option(help="The model's signal class (default top).")]
BackgroundClass = Annotated[str | None, typer.Option(help="Its background class (default QCD).")]
MaxEntries = Annotated[int | None, typer.Option(help="Read only so many entries of each file.")]
Extrapolate = Annotated[
    bool, typer.Option("--extrapolate", help="Also score jets outside the tagger's domain.")
]


@app.command("inspect")
def inspect_file(
    file: Annotated[str, typer.Argument(help="An event or jet file, or its URL.")],
    config: ConfigOption = None,
    assignments: SetOption = None,
) -> None:
    """Show a file's contents and cutflow, and whether it can be used."""
    summary = toptag.inspect_file(file, config=config, overrides=merge_overrides(assignments))
    typer.echo(summary)
    raise typer.Exit(0 if summary.usable else 1)


@app.command("features")
def extract_features(
    inputs: Inputs,
    out: OutOption,
    label: Label = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Find the jets and compute their substructure features."""
    overrides = merge_overrides(assignments)
    typer.echo(
        toptag.extract_features(
            inputs,
            out,
            label=label,
            config=config,
            overrides=overrides,
            jobs=jobs,
            scheduler=scheduler,
        )
    )


@app.command("jets")
def write_jets(
    inputs: Inputs,
    out: OutFile,
    label: Label = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Keep only the selected jets' constituents and truth, in one small Parquet file."""
    overrides = merge_overrides(assignments)
    typer.echo(
        toptag.write_jets(
            inputs,
            out,
            label=label,
            config=config,
            overrides=overrides,
            jobs=jobs,
            scheduler=scheduler,
        )
    )


@app.command("train")
def train_tagger(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Directories of features, or flat CSV, Parquet or ROOT tables."
        ),
    ],
    out: OutOption,
    features: Annotated[
        str | None,
        typer.Option(help="tau, C, D, M, N, U, combined (default), reduced, extended, or a,b,c."),
    ] = None,
    grooming: Annotated[
        str | None, typer.Option(help="unpruned (default), pruned or both.")
    ] = None,
    signal: Annotated[str | None, typer.Option(help="Label of the signal (default top).")] = None,
    background: Annotated[
        str | None, typer.Option(help="Labels of the background, as gluon,quark; or all (default).")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(help="Labels of a multiclass tagger, as top,W,H,gluon.")
    ] = None,
    match: Annotated[
        str | None,
        typer.Option(help="Largest ΔR from jet to decay quarks (default: the radius), or none."),
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Trials of the search (default 30).")] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
) -> None:
    """Tune, train and test a tagger."""
    overrides = merge_overrides(
        assignments,
        features=features,
        grooming=grooming,
        signal=signal,
        background=background,
        classes=classes,
        match=match,
        trials=trials,
        seed=seed,
    )
    typer.echo(toptag.train(inputs, out, config=config, overrides=overrides, jobs=jobs))
    typer.echo(f"tagger: {out}")


@app.command("predict")
def predict_scores(
    run: Run,
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...", help="Event or jet files, directories of features, or flat tables."
        ),
    ],
    out: OutFile,
    extrapolate: Extrapolate = False,
    assignments: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Score jets with a trained tagger, using its own jet and feature settings."""
    overrides = merge_overrides(assignments)
    scores = toptag.predict(
        run,
        inputs,
        out,
        extrapolate=extrapolate,
        overrides=overrides,
        jobs=jobs,
        scheduler=scheduler,
    )
    typer.echo(f"wrote {len(scores):,} scores to {out}")


@app.command("compare")
def compare_taggers(first: Run, second: Run) -> None:
    """Test whether one trained tagger is better than another."""
    typer.echo(toptag.compare(first, second))


@app.command("explain")
def explain_tagger(
    run: Annotated[
        Path,
        typer.Argument(help="The --out directory of `toptag train`, or a tree model's file."),
    ],
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE]...", help="For a model file: labeled jets to explain."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="For a model file: the output directory.")
    ] = None,
    features: Annotated[
        str | None, typer.Option(help="The model's columns in order, if its file has no names.")
    ] = None,
    signal: Annotated[
        str | None, typer.Option(help="The label of the signal (default top).")
    ] = None,
    background: Annotated[
        str | None, typer.Option(help="Labels of the background, or all (default).")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(help="The label of each of the model's outputs, in order.")
    ] = None,
    config: ConfigOption = None,
    assignments: SetOption = None,
    jobs: JobsOption = None,
) -> None:
    """Write the SHAP report of a trained tagger, or of a tree model on a table."""
    changes = merge_overrides(
        assignments, features=features, signal=signal, background=background, classes=classes
    )
    if run.is_dir() and (tables or out or config or changes):
        raise InputError(
            f"{run}: a run is explained on its own test jets, into its directory; give only "
            f"--jobs, or give {run / 'model.json'} to explain it on a table"
        )
    if tables and out:
        report = toptag.explain_model(run, tables, out, config=config, overrides=changes, jobs=jobs)
    elif tables or run.is_file():
        raise InputError(f"{run}: a model file needs a table and --out; give both")
    else:
        report = toptag.explain_tagger(run, jobs=jobs)
    typer.echo(f"report: {report}")


@app.command("transfer")
def explain_transfer(
    run: Run, first: Features, second: Features, out: OutOption, jobs: JobsOption = None
) -> None:
    """Show which features shift the score between two directories of features."""
    typer.echo(toptag.explain_transfer(run, first, second, out, jobs=jobs))


@app.command("export")
def export_onnx(run: Run, out: Annotated[Path, typer.Option(help="ONNX file to write.")]) -> None:
    """Write a trained tagger as an ONNX model, with its feature order and working points."""
    max_difference = toptag.export_onnx(run, out)
    typer.echo(
        f"wrote {out}; in onnxruntime its scores are within {max_difference:.1g} of XGBoost's"
    )


@app.command("attribute")
def attribute_sample(
    model: Model,
    inputs: Inputs,
    out: OutOption,
    subjets: Annotated[int | None, typer.Option(help="Subjets of each jet (default 6).")] = None,
    signal: SignalClass = None,
    background: BackgroundClass = None,
    compare: Annotated[Path | None, typer.Option(help="A second model, for the same jets.")] = None,
    label: Label = None,
    max_entries: MaxEntries = None,
    extrapolate: Extrapolate = False,
    config: ConfigOption = None,
    assignments: SetOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Share any tagger's score among the subjets of each jet, with event displays."""
    overrides = merge_overrides(
        assignments,
        subjets=subjets,
        signal=signal,
        background=background,
        max_entries=max_entries,
        extrapolate=extrapolate or None,
    )
    result = toptag.attribute_sample(
        model,
        inputs,
        out,
        second_model=compare,
        label=label,
        config=config,
        overrides=overrides,
        jobs=jobs,
        scheduler=scheduler,
    )
    typer.echo(f"wrote {result.jet_count:,} jets to {result.path}\nreport: {out / 'report.html'}")


@app.command("distill")
def distill_model(
    model: Model,
    inputs: Inputs,
    out: OutOption,
    signal: SignalClass = None,
    background: BackgroundClass = None,
    features: Annotated[
        str | None, typer.Option(help="Sets and observables (default extended,jet_pt).")
    ] = None,
    trials: Annotated[int | None, typer.Option(help="Trials of the search (default 10).")] = None,
    max_entries: MaxEntries = None,
    extrapolate: Extrapolate = False,
    config: ConfigOption = None,
    assignments: SetOption = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Tell what any tagger has learned, by fitting named observables to its log-odds."""
    overrides = merge_overrides(
        assignments,
        signal=signal,
        background=background,
        features=features,
        trials=trials,
        max_entries=max_entries,
        extrapolate=extrapolate or None,
        seed=seed,
    )
    result = toptag.distill_model(
        model, inputs, out, config=config, overrides=overrides, jobs=jobs, scheduler=scheduler
    )
    typer.echo(f"{result}\nreport: {out / 'report.html'}")


@app.command("study")
def run_study(
    config: Config,
    out: OutOption,
    assignments: SetOption = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Run the studies of arXiv:2212.11606, and write one report."""
    overrides = merge_overrides(assignments, **{"training.seed": seed})
    report = toptag.run_study(config, out, overrides=overrides, jobs=jobs, scheduler=scheduler)
    typer.echo(f"report: {report}")


@app.command("demo")
def run_demo(out: OutOption = Path("demo/toptag"), jobs: JobsOption = None) -> None:
    """Train and explain a tagger on the bundled jets."""
    typer.echo(f"report: {toptag.run_demo(out, jobs=jobs)}")


@app.command("generate")
def generate_events(
    config: Config,
    out: OutOption,
    assignments: SetOption = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Simulate events with MadGraph, Pythia 8 or Herwig 7, and Delphes."""
    overrides = merge_overrides(assignments, seed=seed)
    typer.echo(
        toptag.generate_events(config, out, overrides=overrides, jobs=jobs, scheduler=scheduler)
    )


@app.command("configs")
def copy_example_configs(
    out: Annotated[Path, typer.Option(help="Output directory.")] = Path("configs"),
) -> None:
    """Copy the example configs into a directory; existing files are kept."""
    from shapcore.runtime.config.examples import copy_configs

    typer.echo(copy_configs(out, "*.yaml", "generate/*.yaml"))
