"""The command that repeats Figure 2 on a user's own data."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from replication.cli.options import Device, Jobs, Json, Label, Out, Profile, Seed, Store


def study(
    data: Annotated[Path, typer.Option(help="A table, or an .npz or .npy file.")],
    label: Label = None,
    out: Out = Path(),
    architectures: Annotated[
        int | None, typer.Option(min=1, help="Default: the profile's.")
    ] = None,
    profile: Profile = "quick",
    store: Store = None,
    device: Device = "auto",
    jobs: Jobs = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Figure 2 for your own classification data, as study.csv, .png and .pdf. Resumable."""
    from replication.cli.printing import plain_table, print_json
    from replication.datasets.user_data import OwnData, read_examples
    from replication.estimates import bootstrap, spearman
    from replication.plots.nlc_training import nlc_against_error
    from replication.runtime.exhibits import save_figure
    from replication.runtime.run import Run
    from replication.studies.nlc import own_data

    run = Run(profile, store=store, out=out, device=device, jobs=jobs, seed=seed, fresh=True)
    for note in read_examples(data, label).notes:
        print(note, file=sys.stderr)
    source = OwnData(str(data.resolve()), label, seed)
    dataset = run.sources.load(source)
    out.mkdir(parents=True, exist_ok=True)
    networks = own_data.results(run, source, architectures or run.profile.architectures["waveform"])

    detail = f"{len(networks)} networks of {run.profile.parameters:,} parameters"
    save_figure(run, "study", nlc_against_error(networks), networks, detail)
    correlation = bootstrap(spearman, networks.nlc, networks.test_error)
    if as_json:
        shape = {"features": dataset.features, "classes": dataset.classes}
        print_json(shape | {"rank_correlation": correlation._asdict(), "networks": networks})
        return
    best = networks.nsmallest(5, "validation_error")
    columns = ["depth", "activation", "normalisation", "skip_strength", "nlc", "dbc", "test_error"]
    print(
        f"{dataset.label}: {dataset.features} features, {dataset.classes} classes, {detail}",
        f"The best by validation error:\n{plain_table(best[columns])}",
        f"Rank correlation of NLC and test error, with its 95% interval: {correlation}",
        f"Wrote {out / 'study'}.csv, .png and .pdf",
        sep="\n\n",
    )
