"""Draws weights under which attention is far from uniform, so that a wrong computation shows."""

import re

import torch
from transformers.pytorch_utils import Conv1D

from tests.sweep.settings import SCORE_GAINS

# These are added to the scores as they are, so they need the scores' own size.
ADDED_TO_SCORES = re.compile(r"relative_attention_bias|sinks?$")


@torch.no_grad()
def draw_weights(model):
    torch.manual_seed(0)
    gains = SCORE_GAINS.get(model.config.model_type, {})
    for name, parameter in model.named_parameters():
        owner = model.get_submodule(name.rpartition(".")[0])
        if "Sinusoidal" in type(owner).__name__ or not parameter.is_floating_point() or not parameter.numel():
            continue
        if ADDED_TO_SCORES.search(name):
            parameter.normal_()
        elif parameter.ndim > 1 and not name.endswith(".scale"):
            parameter.normal_(std=_fan_in(owner, parameter) ** -0.5)
        else:
            # Biases of zero and gains of one would hide a step that was left out.
            parameter.add_(torch.randn_like(parameter), alpha=0.05 * (parameter.abs().mean().item() or 1))
        for pattern, gain in gains.items():
            if re.search(pattern, name):
                parameter.mul_(gain)


def _fan_in(owner, matrix):
    if isinstance(owner, Conv1D):
        return matrix.shape[0]
    if isinstance(owner, torch.nn.Conv1d | torch.nn.Conv2d):
        return matrix[0].numel()
    return matrix.shape[-1]


@torch.no_grad()
def copy_weights(source, target):
    """Unlike a state dict, this includes the buffers that aren't saved."""
    tensors = dict([*source.named_parameters(), *source.named_buffers()])
    for name, tensor in [*target.named_parameters(), *target.named_buffers()]:
        tensor.copy_(tensors[name])
