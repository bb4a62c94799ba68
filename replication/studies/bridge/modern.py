"""Ours: the covariance-weighted NLC of convnets and ViTs, before and after training."""

import copy
from dataclasses import replace

import pandas as pd
import torch

from replication.config.settings import Size
from replication.datasets.image_files import ImageFiles, ImageNetBatch
from replication.execution.tasks import Result, Task
from replication.metrics.pooling import SLIDES
from replication.networks.catalogue import RESNET_18, RESNET_50, TINY, VIT_B
from replication.networks.zoo import ImageModel
from replication.probing.nlc import measure_nonlinearity
from replication.probing.signature import nonlinearity_signature
from replication.studies.affinity import signatures, small_zoo
from replication.studies.run import Run
from replication.training.images import calibrate_batchnorm

MODELS = Size([RESNET_18, RESNET_50, VIT_B], quick=[RESNET_18], smoke=[TINY[0]])
IMAGES = Size(512, standard=32, quick=16, smoke=8)

VERSION = 1
PASSES = 10  # about, in float32 forward passes: backward and forward derivatives, in float64


def measure_both(weights: ImageModel, data: ImageFiles, device: torch.device) -> Result:
    module, images = signatures.prepare(weights, data, device)
    if not weights.pretrained:
        calibrate_batchnorm(module := copy.deepcopy(module), images)
    size = signatures.FEW if device.type == "cpu" else 250  # no result depends on it
    nlc = measure_nonlinearity(module, images, None, size, covariance_weighted=True)
    return {
        "rows": nonlinearity_signature(module, images, size).to_dict("records"),
        "images": len(images),
        "weighted_nlc": nlc.nlc,
        "weighted_nlc_error": nlc.nlc_error,
    }


def tasks(run: Run) -> list[Task]:
    count = IMAGES(run)
    return [
        Task(
            "modern",
            VERSION,
            measure_both,
            {},
            sources={"weights": weights, "data": ImageNetBatch(count)},
            labels={"model": entry.title, "family": entry.family, "state": state},
            flops=PASSES * entry.flops_per_image * count,
            efficiency=0.27,
        )
        for entry in sorted(MODELS(run), key=lambda entry: -entry.flops_per_image)
        for trained in [signatures.weights_of(run, entry)]
        for state, weights in (
            ("trained", trained),
            ("untrained", replace(trained, pretrained=False)),
        )
    ]


def results(run: Run) -> pd.DataFrame:
    """A row for each model of both zoos, `state` and activation call."""
    large = signatures.compute(run, tasks(run), __name__).assign(zoo="ImageNet models")
    small = pd.concat(small_zoo.results(run, state) for state in ("trained", "untrained"))
    small = small[(small.convention == SLIDES) & (small.batch == 0)]
    return pd.concat([large, small[small.columns.intersection(large.columns)]], ignore_index=True)


def describe(run: Run) -> str:
    """For footers: the images behind each number."""
    small = small_zoo.BATCH_SIZE(run)
    return (
        f"{IMAGES(run)} photographs; in the small zoo, "
        f"{small // small_zoo.NLC_SHARE} test images for the NLC and {small} for the signature"
    )
