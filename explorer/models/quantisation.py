"""How a quantised checkpoint will be held in memory: packed as in its files, or dequantised."""

from copy import deepcopy
from typing import Any

from transformers import PreTrainedConfig
from transformers.quantizers.auto import AutoHfQuantizer

from explorer.errors import ExplorerError
from explorer.models.checkpoint.settings import quantisation_of
from explorer.models.quiet import quietly_loading

# While packed, these run only on kernels from the hub.
_CAN_DEQUANTISE, _CANNOT = ("fp8", "mxfp8", "mxfp4", "metal"), ("eetq", "nvfp4")


def config_to_load(config: PreTrainedConfig, name: str, allows_hub_kernels: bool) -> PreTrainedConfig:
    """A copy, which says whether to dequantise. What can't run here is refused, before any download."""
    config = deepcopy(config)
    if not (scheme := quantisation_of(config.to_dict())):
        return config
    settings, problem = _settings(config), f"{name} is quantised ({scheme})"
    method = settings.get("quant_method")
    if method in _CANNOT and not allows_hub_kernels:
        raise ExplorerError(
            f"{problem}, which needs a GPU and a kernel from the hub. To run that code, add --trust-remote-code."
        )
    if method in _CAN_DEQUANTISE and not allows_hub_kernels:
        settings["dequantize"] = True
    with quietly_loading(f"{name}, which is quantised ({scheme})"):
        # Given a scheme that it doesn't know, transformers would load the packed bytes as weights.
        if not AutoHfQuantizer.supports_quant_method(settings):
            raise ExplorerError(f"{problem}, a scheme that transformers can't run. Open the original model.")
        try:
            quantiser = AutoHfQuantizer.from_config(deepcopy(settings), pre_quantized=True)
            quantiser.validate_environment(device_map=None, weights_only=True)
        except ImportError as error:
            raise ExplorerError(f"{problem}, and a package is missing. {' '.join(str(error).split())}") from error
    if getattr(quantiser.quantization_config, "dequantize", False):  # as it decides on an older card
        settings["dequantize"] = True
    return config


def stays_packed(config: PreTrainedConfig) -> bool:
    """compressed-tensors loads packed, and unpacks at the first forward pass."""
    if not quantisation_of(config.to_dict()):
        return False
    settings = _settings(config)
    return not settings.get("dequantize") and settings.get("quant_method") != "compressed-tensors"


def _settings(config: PreTrainedConfig) -> Any:
    return getattr(config, "quantization_config", None) or config.get_text_config().quantization_config
