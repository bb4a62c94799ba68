"""Where whole numbers enter a model as real ones: at an embedding, or at a cast.

Token ids have no gradient, so the NLC is measured from there.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from replication.metrics.samples import tensors_in
from replication.probing.operations import TEMPLATES, Operation


class Entries(TorchFunctionMode):
    """Calls `visit` with each real tensor that is made from `whole` and from constants alone.

    `others` are the model's real inputs. A comparison, as of ids with the padding's, leads to a
    mask and not to a signal, so it is not followed.
    """

    def __init__(self, whole: Tensor, others: Iterable[Tensor], visit: Callable[[Tensor], object]):
        super().__init__()
        self.visit, self.follows_truth = visit, whole.dtype == torch.bool
        self.has_entered = WeakIdKeyDictionary()
        for each in others:
            self.has_entered[each] = True
        self.has_entered[whole] = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = Operation.of(func, tuple(args), kwargs or {})
        result = operation.run()
        states = {self.has_entered.get(each) for each in tensors_in(operation.data)} - {None}
        if not states or operation.name in TEMPLATES:
            return result
        for output in tensors_in(args[0] if operation.name == "setitem" else result):
            if True in states:
                self.has_entered[output] = True
            elif output.is_floating_point():
                self.visit(output)
                self.has_entered[output] = True
            elif output.dtype != torch.bool or self.follows_truth:
                self.has_entered[output] = False
        return result
