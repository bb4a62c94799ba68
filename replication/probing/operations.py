"""PyTorch's operations by kind, under both their Python names and their kernels' names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Element-wise operations, of which activation functions are made.
ACTIVATIONS = _names(
    "relu relu6 leaky_relu prelu rrelu threshold elu selu celu gelu silu mish hardswish softplus "
    "log_sigmoid sigmoid hardsigmoid tanh hardtanh softsign hardshrink softshrink tanhshrink"
)
POWERS = _names("pow square mul abs exp")  # of which a norm or a softmax takes sums
JUMPS = _names(
    "sign sgn copysign heaviside floor ceil round trunc frac fmod remainder floor_divide gt ge lt "
    "le eq ne threshold hardshrink"
)
_SMOOTH = _names(
    "sqrt rsqrt reciprocal rdiv rpow float_power exp2 expm1 log log2 log10 log1p logaddexp logit "
    "xlogy sin cos tan sinc sinh cosh asin acos atan atan2 asinh acosh atanh hypot erf erfc erfinv "
    "ndtr log_ndtr clamp clamp_min clamp_max maximum minimum fmax fmin"
)
CURVES = (POWERS - {"mul"}) | JUMPS | _SMOOTH
ARITHMETIC = _names(
    "add sub rsub mul div neg positive addcmul addcdiv lerp where masked_fill detach nan_to_num "
    "and or invert logical_and logical_or logical_not bitwise_and bitwise_or bitwise_not"
)
CASTS = _names("to to_copy type type_as float double half bfloat16 contiguous clone cpu cuda")
ELEMENTWISE = ACTIVATIONS | CURVES | ARITHMETIC | CASTS

CONVOLUTIONS = _names(
    "convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
)
RECURRENT = _names("lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
LINEAR_MAPS = RECURRENT | _names(
    "linear addmm bilinear embedding multi_head_attention_forward scaled_dot_product_attention"
)
PRODUCTS = _names("matmul mm bmm einsum tensordot")
CHANNEL_NORMS = _names("batch_norm group_norm instance_norm native_batch_norm native_group_norm")
LAYER_NORMS = _names("layer_norm rms_norm native_layer_norm")
REDUCTIONS = _names(
    "mean sum nanmean nansum prod var std var_mean std_mean norm linalg_norm linalg_vector_norm "
    "amax amin max min median logsumexp any all"
)
RESHAPES = _names("view unsafe_view reshape flatten unflatten squeeze unsqueeze view_as reshape_as")
PERMUTATIONS = _names("permute transpose swapaxes swapdims movedim moveaxis t T mT")
# These look at a tensor's shape and kind, and not at its values.
TEMPLATES = _names(
    "zeros_like ones_like full_like rand_like randn_like new_zeros new_ones new_full new_tensor"
)
_LIKE_ANOTHER = _names("to type_as view_as reshape_as expand_as")

_SYNONYMS = dict(
    pair.split(":")
    for pair in _names(
        "absolute:abs arctan:atan arcsinh:asinh clip:clamp divide:div expit:sigmoid greater:gt "
        "ipow:pow less:lt log_sigmoid_forward:log_sigmoid multiply:mul negative:neg "
        "prelu_kernel:prelu rtruediv:rdiv subtract:sub true_divide:div"
    )
)


@dataclass(frozen=True)
class Operation:
    """One call. It `writes` if it overwrites its first argument."""

    name: str
    func: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    writes: bool

    @classmethod
    def of(cls, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Operation":
        spelling = getattr(func, "__name__", "").partition(".")[0]
        if spelling == "__get__":  # a property, such as `T`
            spelling = getattr(func.__self__, "__name__", "")
        name = spelling.strip("_").removeprefix("special_")
        if name in ("max", "min") and len(args) == 2 and isinstance(args[1], Tensor):
            name += "imum"
        in_place = spelling.endswith("_") and not spelling.endswith("__")
        writes = in_place or name in ("setitem", "ipow") or bool(kwargs.get("inplace"))
        return cls(_SYNONYMS.get(name, name), func, args, kwargs, writes)

    def run(self) -> Any:
        return self.func(*self.args, **self.kwargs)

    @property
    def data(self) -> tuple[Any, ...]:
        """The arguments whose values matter."""
        if self.name in _LIKE_ANOTHER:
            return self.args[:1]
        return (*self.args, *(value for key, value in self.kwargs.items() if key != "out"))

    def argument(self, position: int, *keywords: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[each] for each in keywords if each in self.kwargs), None)
