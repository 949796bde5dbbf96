"""Gradient × input, at the token embeddings."""

from functools import partial

import torch
from torch import Tensor, nn

from explorer.analyses.causes.compute.metric import Metric, rounding_error
from explorer.analyses.causes.results import Causes, Part, effect_of
from explorer.errors import Unavailable
from explorer.records.sites import Kind
from explorer.runtime import hooks
from explorer.runtime.gradients import check_room_for_gradients, gradients_of, gradients_only_for
from explorer.runtime.hooks import EachBlock, ModuleCall, as_usual
from explorer.runtime.model_inputs import token_table


def saliency(metric: Metric) -> Causes:
    values, rounding = _gradient_times_input(metric, as_usual), None
    if metric.is_half:
        error = rounding_error(metric.capture, partial(_gradient_times_input, metric), values, seed=0)
        rounding = float(error.abs().max())
    kind: Kind | None = "encoder" if metric.capture.decoder_ids else None
    effects = [effect_of(Part("token", position=at, kind=kind), value) for at, value in enumerate(values.tolist())]
    return metric.record(effects, rounding=rounding)


def _gradient_times_input(metric: Metric, each_block: EachBlock) -> Tensor:
    capture, name = metric.capture, type(metric.capture.hf).__name__
    check_room_for_gradients(capture)
    table = token_table(capture.hf.get_encoder() if capture.decoder_ids else capture.hf)
    leaves: list[Tensor] = []

    def cut(call: ModuleCall) -> Tensor | None:
        """The encoder's call comes first, where a decoder shares the table."""
        args, output = call.args, call.output
        if (
            leaves
            or not args
            or not isinstance(output, Tensor)
            or tuple(args[0].flatten()[: capture.length].tolist()) != capture.run.ids
        ):
            return None
        leaves.append(output.detach().requires_grad_())
        return leaves[0].clone()  # some models add to it in place

    if isinstance(table, nn.Module):
        with hooks.watching([("", table)], cut), gradients_only_for(capture, lambda *_: False):
            value = metric.of(capture.forward(metric.positions, each_block=each_block, within=torch.enable_grad))
            gradients = gradients_of(value, leaves, name) if leaves else []
    if not leaves:
        raise Unavailable(f"Saliency isn't available for {name}, because it doesn't look the text up in one table.")
    return (gradients[0].float() * leaves[0].detach().float()).sum(dim=-1).flatten()[: capture.length]
