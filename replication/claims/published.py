"""The numbers that the two documents print. Strings keep their printed digits."""

from replication.networks.activations import COMMON_ACTIVATIONS, NONLINEARITIES


def _by_nonlinearity(cells: str) -> dict[str, str]:
    return dict(zip(NONLINEARITIES, cells.split(), strict=True))


# (network, metric): the cells at depths 2, 10 and 50.
TABLE1 = {
    ("batchnorm ReLU", "gsc"): {2: "1.23", 10: "5.8", 50: "8.2e3"},
    ("batchnorm ReLU", "dbc"): {2: "1.00", 10: "1.00", 50: "1.00"},
    ("batchnorm ReLU", "nlc"): {2: "1.23", 10: "5.8", 50: "8.2e3"},
    ("plain ReLU", "gsc"): {2: "0.96", 10: "0.98", 50: "1.55"},
    ("plain ReLU", "dbc"): {2: "1.24", 10: "2.6", 50: "3.79"},
    ("plain ReLU", "nlc"): {2: "1.21", 10: "2.58", 50: "5.94"},
}
TABLE_INPUTS = 50_000

NLC_TAU = _by_nonlinearity("1.211 1.035 1.085 1.017 2.335 1.577 1.414 1.155")
LINEAR_ERROR = _by_nonlinearity("0.222 0.030 0.075 0.0024 0.276 0.155 2.000 0.178")
NLC_TAU_POWER = _by_nonlinearity("9793 5.21 50.19 2.25 4.76e17 3.13e9 1.67e7 1009")
BATCHNORM_NLC = {
    2: _by_nonlinearity("1.22 1.05 1.09 1.03 2.34 1.61 1.48 1.20"),
    49: _by_nonlinearity("7376 7.06 59.9 3.06 4.90e17 3.74e9 4.28e12 1.38e11"),
}

SAMPLER_PERCENT = {
    "no normalisation": "20.5",
    "batchnorm": "28.1",
    "layer norm": "51.4",
    "shifted nonlinearity": "55.3",
}

# The count of principal components, and the images in the whole data set.
PRINCIPAL_DIMENSIONS = {"mnist": (334, 70_000), "cifar10": (810, 60_000)}

RUNS_AND_ARCHITECTURES = (15_000, 750)  # "over" so many runs

DILUTION_IMPROVED = (102, 110)

# The affinity-score slides, and the paper behind them.
POLYNOMIALS = {1: "1.0", 3: "0.71", 7: "0.50", 41: "0.20"}
SHRUNK_SCORES = dict(
    zip(COMMON_ACTIVATIONS, [0.62, 0.63, 0.62, 0.61, 0.67, 0.70, 0.91, 0.81, 0.78], strict=True)
)
# Group of models: the statistic of the signature, and its correlation with accuracy.
ACCURACY_CORRELATIONS = {"traditional": ("max/mean", 0.755), "ViT": ("minimum", -0.96)}
# The mean and standard deviation, over 33 models, of a criterion's correlation with the score.
CRITERIA_CORRELATIONS = {
    "cka": (0.33, 0.47),
    "norm": (-0.46, 0.34),
    "sparsity": (-0.35, 0.43),
    "entropy": (-0.31, 0.41),
    "r2": (0.08, 0.53),
}
# The same correlations for single models, read from the authors' figure to about ±0.03.
CRITERIA_BY_MODEL = {
    model: dict(zip(CRITERIA_CORRELATIONS, values, strict=True))
    for model, values in {
        "vgg16": (0.01, -0.63, -0.18, -0.88, -0.17),
        "densenet121": (0.84, -0.75, -0.87, -0.61, 0.82),
        "resnet18": (0.60, -0.16, -0.66, -0.29, -0.44),
        "resnet50": (0.57, -0.60, -0.70, -0.50, -0.78),
        "vit_b_16": (-0.28, -0.71, 0.05, 0.40, -0.22),
    }.items()
}
# Top-1 accuracy on ImageNet at the size that we use, from timm's results and model cards.
# DINOv2 has no classifier.
ACCURACY = {
    "VGG-16": 0.7159,
    "Inception v3": 0.7743,
    "ResNet-18": 0.7149,
    "ResNet-34": 0.7642,
    "ResNet-50": 0.8038,
    "DenseNet-121": 0.7476,
    "MobileNetV3-L": 0.7577,
    "EfficientNet-B0": 0.7769,
    "ViT-S/16": 0.8138,
    "ViT-B/16": 0.8179,
    "Swin-T": 0.8138,
    "ConvNeXt-T": 0.8207,
}
# The parameters and accuracy of the authors' five ViTs, from torchvision's metadata.
VITS = {
    "vit_b_32": (88_224_232, 0.75912),
    "vit_l_32": (306_535_400, 0.76972),
    "vit_l_16": (304_326_632, 0.79662),
    "vit_b_16": (86_567_656, 0.81072),
    "vit_h_14": (633_470_440, 0.88552),
}
# The minimum, median and maximum score, read from the authors' history figure to about ±0.01.
HISTORY = {
    "alexnet": (0.44, 0.53, 0.59),
    "vgg13": (0.48, 0.52, 0.6),
    "vgg19": (0.49, 0.52, 0.61),
    "googlenet": (0.48, 0.73, 0.87),
    "inception_v3": (0.44, 0.71, 0.91),
    "resnet18": (0.64, 0.69, 0.8),
    "resnet34": (0.66, 0.74, 0.81),
    "resnet50": (0.68, 0.76, 0.89),
    "resnet101": (0.66, 0.75, 0.89),
    "resnet152": (0.64, 0.75, 0.89),
    "densenet121": (0.45, 0.76, 0.96),
    "densenet161": (0.41, 0.75, 0.96),
    "densenet169": (0.41, 0.76, 0.93),
    "densenet201": (0.41, 0.76, 0.94),
    "mnasnet0_5": (0.46, 0.81, 0.91),
    "mnasnet0_75": (0.56, 0.78, 0.91),
    "mnasnet1_0": (0.61, 0.8, 0.92),
    "mnasnet1_3": (0.59, 0.77, 0.9),
    "efficientnet_b1": (0.57, 0.88, 0.99),
    "efficientnet_b2": (0.4, 0.93, 0.99),
    "efficientnet_b3": (0.38, 0.88, 0.99),
    "efficientnet_b4": (0.3, 0.85, 1.0),
    "efficientnet_b5": (0.59, 0.92, 0.99),
    "efficientnet_b6": (0.49, 0.92, 0.99),
    "vit_b_32": (0.29, 0.39, 0.88),
    "vit_l_32": (0.26, 0.31, 0.67),
    "vit_l_16": (0.16, 0.37, 1.0),
    "vit_b_16": (0.16, 0.19, 0.62),
    "vit_h_14": (0.05, 0.11, 0.7),
    "swin_t": (0.49, 0.62, 0.75),
    "swin_s": (0.47, 0.57, 0.89),
    "swin_b": (0.38, 0.54, 0.85),
    "convnext_tiny": (0.49, 0.56, 0.72),
    "convnext_small": (0.51, 0.56, 0.73),
    "convnext_base": (0.48, 0.54, 0.74),
    "convnext_large": (0.47, 0.53, 0.68),
}
