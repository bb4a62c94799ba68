"""Commands that measure a user's own model."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from replication.cli.options import Device, Json, Label, Out

if TYPE_CHECKING:
    from replication.metrics.nlc import Nonlinearity

Model = Annotated[
    str, typer.Argument(help="torchvision:NAME, timm:NAME, hf:REPO or package.module:factory.")
]
Weights = Annotated[Path | None, typer.Option(help="A state dict: safetensors or torch.save.")]
Untrained = Annotated[bool, typer.Option("--untrained", help="A zoo model with random weights.")]
Count = Annotated[int, typer.Option(min=2, help="The most examples to use.")]


def signature(
    model: Model,
    images: Annotated[Path, typer.Option(help="A folder of images, flat or by class.")],
    out: Out = Path(),
    weights: Weights = None,
    untrained: Untrained = False,
    count: Count = 256,
    order: Annotated[str, typer.Option(help="'pool first' or 'activate first'.")] = "pool first",
    axis: Annotated[
        str, typer.Option(help="What to average: positions, channels or trailing.")
    ] = "positions",
    criteria: Annotated[
        bool, typer.Option("--criteria", help="Add five rivals and a floor.")
    ] = False,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """The affinity score of each activation of a model, as signature.csv, .png and .pdf."""
    from replication.cli.loading import load_images
    from replication.cli.printing import plain_table, print_json, progress_of
    from replication.metrics.affinity import check_sample_count
    from replication.metrics.pooling import Convention
    from replication.metrics.signature import nonlinearity_signature
    from replication.networks.own import load_any_model
    from replication.plots.signatures import signatures
    from replication.runtime.devices import resolve_device
    from replication.runtime.exhibits import save_picture, write_table_csv

    check_sample_count(count)
    convention = Convention(order, axis)
    target = resolve_device(device)
    out.mkdir(parents=True, exist_ok=True)
    loaded = load_any_model(model, weights, untrained)
    inputs = load_images(images, loaded, count)
    with progress_of(loaded.module, "signature", len(inputs)):
        table = nonlinearity_signature(
            loaded.module.to(target), inputs, order=order, axis=axis, criteria=criteria
        )

    caption = f"{loaded.label} · {images.resolve().name} · {len(inputs):,} images"
    if convention != Convention():
        caption += f" · {order}, averaging {axis}"
    write_table_csv(out / "signature.csv", table)
    save_picture(out / "signature", signatures(table.assign(model=loaded.label)), caption)
    if as_json:
        print_json({"model": loaded.label, "images": len(inputs), "signature": table})
    else:
        print(f"{caption}\n\n{plain_table(table)}\n\nWrote {out / 'signature'}.csv, .png and .pdf")


def nlc(
    model: Model,
    data: Annotated[Path, typer.Option(help="A table, .npz or .npy file, or folder of images.")],
    label: Label = None,
    weights: Weights = None,
    untrained: Untrained = False,
    train_mode: Annotated[
        bool, typer.Option("--train-mode", help="Batch statistics and dropout, as in training.")
    ] = False,
    covariance_weighted: Annotated[
        bool, typer.Option("--covariance-weighted", help="1 for any affine map; suits images.")
    ] = False,
    count: Count = 250,
    batch_size: Annotated[int, typer.Option(min=1, help="Samples in a batch.")] = 250,
    memory: Annotated[float, typer.Option(min=0, help="GB for activations.")] = 1.0,
    out: Annotated[Path | None, typer.Option(help="Also write the layers' table here.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """A model's NLC, GSC and DBC, the NLC layer by layer, and what the paper's rules say."""
    from replication.claims.reading import read_against_rules
    from replication.cli.loading import load_inputs
    from replication.cli.printing import plain_table, print_json, progress_of
    from replication.metrics.activation_nlc import nlc_by_activation
    from replication.metrics.nlc import measure_nonlinearity
    from replication.networks.own import load_any_model
    from replication.plots.tables import four_digits
    from replication.runtime.devices import resolve_device
    from replication.runtime.exhibits import save_table

    target = resolve_device(device)
    if out:
        out.mkdir(parents=True, exist_ok=True)
    loaded = load_any_model(model, weights, untrained)
    inputs, labels = load_inputs(data, label, loaded, count)
    module, limit = loaded.module.to(target).train(train_mode), 1e9 * memory
    passes = 2 + 2 * (labels is not None) + covariance_weighted
    with progress_of(module, "NLC", passes * len(inputs)):
        result = measure_nonlinearity(
            module, inputs, labels, batch_size, covariance_weighted, limit
        )
        layers = nlc_by_activation(module, inputs, labels, batch_size, limit)

    method = [
        f"{len(inputs):,} examples",
        "Gaussian probe" if labels is None else "loss gradient",
        "train mode" if train_mode else "eval mode",
        f"batch statistics over {size}"
        if (size := result.batch_statistics)
        else "no batch statistics",
    ]
    caption = " · ".join([loaded.label, data.resolve().name, *method])
    if out:
        save_table(out / "nlc_layers", layers.set_index("layer"), caption, four_digits)
    reading = read_against_rules(result)
    if as_json:
        summary = {"model": loaded.label, "examples": len(inputs), **asdict(result)}
        summary |= {"covariance_weighted": covariance_weighted, "method": method[1:]}
        print_json(summary | {"layers": layers, "reading": reading})
    else:
        by_layer = f"The plain NLC from each activation to the output:\n{plain_table(layers)}"
        sections = [by_layer if len(layers) else "The model called no known activation.", caption]
        print(*sections, _headline(result, covariance_weighted), "\n".join(reading), sep="\n\n")


def _headline(result: "Nonlinearity", covariance_weighted: bool) -> str:
    rows = (
        ("covariance-weighted NLC" if covariance_weighted else "NLC", result.nlc, result.nlc_error),
        ("GSC", result.gsc, result.gsc_error),
        ("DBC", result.dbc, result.dbc_error),
    )
    return "\n".join(
        f"{name} = {value:.4g} (standard error {error:.2g})" for name, value, error in rows
    )
