"""Holds ablation against zeroing a head inside the model's own attention function, and patching against the text."""

import numpy as np
import torch

from explorer.records.sites import Edit, Site
from explorer.runtime import overrides
from explorer.runtime.attention.interface_call import InterfaceCall
from tests.support.tiny import run_of
from tests.sweep.building import IDS, eager_output
from tests.sweep.verdicts import difference

_POSITION, _TARGET = 3, 7


def compare_causes(model, run, eager_model, logits):
    scale = float(logits.nan_to_num(0, 0, 0).abs().max())
    heads = [effect for effect in _causes(run, "ablation").effects if effect.part == "head"]
    for effect in (heads[0], heads[-1]):
        off = run_of(model, run.id, Edit(Site("head", effect.layer, effect.head, effect.kind)))
        change = off.logits(_POSITION)[_TARGET] - logits[_POSITION, _TARGET].numpy()
        yield difference("a sweep against a whole run", np.array(effect.value / scale), change / scale)
    if _has_one_call_for_each_layer(run):
        change = _without_first_head(eager_model, run.decoder_ids)[_POSITION, _TARGET] - logits[_POSITION, _TARGET]
        yield difference("the first head's ablation", np.array(heads[0].value / scale), change.numpy() / scale)
    patched = _causes(run, "patching", IDS[::-1])
    if streams := [effect for effect in patched.effects if effect.part == "residual" and effect.position is None]:
        restored = np.array((patched.baseline_metric + streams[-1].value) / scale)
        yield difference("the last layer's whole stream", restored, np.array(patched.metric / scale))


def _causes(run, method, baseline=None):
    return run.causes(method, position=_POSITION, target=_TARGET, metric="logit", baseline=baseline and str(baseline))


def _has_one_call_for_each_layer(run):
    calls = [layer.calls for layer in run.recorded.capture.layers if layer.calls and not layer.in_decoder]
    return all(
        len(some) == 1
        and isinstance(some[0], InterfaceCall)
        and some[0].eager.function.__name__ != "_as_torch_defines_it"
        for some in calls
    )


def _without_first_head(eager_model, decoder_ids):
    calls = []

    def attend(chosen, _, /, *args, **kwargs):
        output, weights = chosen(*args, **kwargs)
        if not calls and output.shape[:2] == (1, len(IDS)):
            calls.append(output.index_fill_(2, torch.tensor([0], device=output.device), 0))
        return output, weights

    with overrides.around_attention(attend):
        return eager_output(eager_model, decoder_ids).logits[0]
