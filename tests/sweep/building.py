"""Builds a tiny random model of any text model type, with an eager twin to compare against."""

import copy
import inspect
from types import SimpleNamespace

import torch
import transformers
from torch.utils._pytree import tree_map_only
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
)

from explorer.errors import check_device
from tests.sweep.settings import NOT_BUILDABLE
from tests.sweep.shrinking import tiny_settings
from tests.sweep.weights import copy_weights, draw_weights

# Where a type has several classes, the later mapping holds the one that people use.
MODEL_TYPES = {
    **MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    **MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    **MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    "reformer": "ReformerModelWithLMHead",
}
IDS = (17, 143, 58, 201, 9, 76, 143, 230, 41, 112, 187, 17, 95, 164, 23, 249, 58, 131, 84, 219, 143, 37, 172)
DECODER_IDS = (63, 208, 17, 121, 63, 190, 45)
MOST_PARAMETERS = 30_000_000


class CannotBuild(Exception):
    """No tiny model of this type can be built and run on text."""


def build(model_type, device="cpu", dtype=torch.float32):
    """A model with the default attention, and its eager twin."""
    if model_type in NOT_BUILDABLE:
        raise CannotBuild(NOT_BUILDABLE[model_type])
    try:
        model, eager_model = (twin.to(device) for twin in _twins(model_type, dtype))
        output = eager_output(eager_model, DECODER_IDS if model.config.is_encoder_decoder else None)
    except CannotBuild:
        raise
    except Exception as error:
        check_device(error)
        raise CannotBuild(" ".join(f"{type(error).__name__}: {error}".split())[:160]) from error
    if not output.logits.isfinite().all():
        raise CannotBuild("its logits aren't finite")
    return model, eager_model


def _twins(model_type, dtype):
    model_class = getattr(transformers, MODEL_TYPES[model_type])
    settings = tiny_settings(model_class.config_class)

    def construct(dtype=torch.float32, **options):
        config = model_class.config_class(**copy.deepcopy(settings))
        torch.manual_seed(0)
        built = model_class._from_config(config, dtype=dtype, **options).eval()
        return built.float() if dtype == torch.float32 else built

    with torch.device("meta"):
        parameters = construct().num_parameters()
    if parameters > MOST_PARAMETERS:
        raise CannotBuild(f"it still has {parameters:,} parameters after shrinking")
    model, eager_model = construct(dtype), construct(dtype, attn_implementation="eager")
    draw_weights(eager_model)
    copy_weights(eager_model, model)
    return model, eager_model


def eager_output(model, decoder_ids, attentions=True, ids=IDS):
    """Its logits and attention weights, in float32 on the CPU."""
    ids = torch.tensor([ids], device=model.device)
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "output_attentions": attentions}
    accepted = inspect.signature(model.forward).parameters
    if "use_cache" in accepted or any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        inputs["use_cache"] = False
    if decoder_ids:
        inputs["decoder_input_ids"] = torch.tensor([decoder_ids], device=model.device)
    torch.manual_seed(0)
    with torch.no_grad():
        output = model(**inputs)
    kept = {name: value for name, value in output.items() if name == "logits" or name.endswith("attentions")}
    return SimpleNamespace(**tree_map_only(torch.Tensor, lambda values: values.float().cpu(), kept))
