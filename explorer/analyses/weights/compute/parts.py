"""A module's source code, and a parameter's values."""

import inspect

from torch import Tensor, nn
from transformers import PreTrainedModel

from explorer.analyses.weights.question import SourceCode
from explorer.errors import ExplorerError, Unavailable
from explorer.models.devices import offload
from explorer.models.inspection import module_at
from explorer.models.tree import Quantised, is_packed


def source_of(hf: PreTrainedModel, path: str) -> SourceCode:
    """The module's class, or the ancestor whose `forward` it runs."""
    own = type(module_at(hf, path))
    shown = next((cls for cls in own.__mro__ if "forward" in vars(cls) and cls is not nn.Module), own)
    try:
        lines, first = inspect.getsourcelines(shown)
    except (OSError, TypeError) as error:
        raise Unavailable(f"Python can't find the source of {shown.__name__}.") from error
    forward = next((at for at, line in enumerate(lines) if line.lstrip().startswith("def forward(")), 0)
    notes = () if shown is own else (f"{own.__name__} inherits its forward from {shown.__name__}.",)
    text = [line.rstrip().expandtabs(4) for line in lines]
    return SourceCode(path, shown.__name__, inspect.getfile(shown), first, text, forward, notes=notes)


def readable_parameter(hf: PreTrainedModel, name: str, quantised: Quantised | None) -> Tensor:
    shapes = quantised.unpacked if quantised else hf
    true = dict(shapes.named_parameters(remove_duplicate=False)).get(name)
    if true is None:
        raise ExplorerError(f"This model has no parameter {name!r}. Its tree lists their names.")
    real = dict(hf.named_parameters(remove_duplicate=False)).get(name)
    if real is None or is_packed(real, true):
        scheme = f" ({quantised.scheme})" if quantised else ""
        raise Unavailable(f"This tensor is held as packed codes{scheme}, and their statistics aren't the weights'.")
    if (values := offload.values_of(hf, name)).is_meta:
        raise Unavailable("This tensor's values aren't in memory.")
    return values
