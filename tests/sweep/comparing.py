"""Compares one tiny model with its eager twin, view by view."""

import warnings

import torch
import transformers

import explorer
from explorer.compat.hub_kernels import hub_kernels_refused
from explorer.errors import summarise
from explorer.records.inputs import Input
from explorer.runtime.numerics import switch_tf32_off
from tests.support.kernels import use_onednn_everywhere
from tests.support.tiny import byte_level_tokenizer, run_of
from tests.sweep import half
from tests.sweep.attention import compare_attention
from tests.sweep.batching import compare_batch
from tests.sweep.building import DECODER_IDS, IDS, CannotBuild, build, eager_output
from tests.sweep.causes import compare_causes
from tests.sweep.outputs import compare_lens, compare_predictions
from tests.sweep.verdicts import NOT_BUILT, WRONG, Result, judge

VIEWS = ("Attention", "Predict", "Lens", "Causes", "Batch")


def check(model_type, device="cpu", dtype=torch.float32):
    try:
        model, eager_model = build(model_type, device, dtype)
    except CannotBuild as reason:
        return dict.fromkeys(VIEWS, Result(NOT_BUILT, str(reason)))
    return compare(model, eager_model, dtype)


def check_in_worker(model_type, device, dtype):
    """In a process that runs many types beside other such processes. A crash is that type's verdict."""
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    switch_tf32_off()
    use_onednn_everywhere(setattr)  # transformers' own output, the reference, has torch's default kernel
    try:
        with hub_kernels_refused():
            return check(model_type, device, getattr(torch, dtype))
    except Exception as error:
        return dict.fromkeys(VIEWS, Result(WRONG, summarise(error)))


def compare(hf, eager_model, dtype=torch.float32):
    model, has_decoder = explorer.load(hf, byte_level_tokenizer()), hf.config.is_encoder_decoder
    run = run_of(model, Input(IDS, target_ids=DECODER_IDS if has_decoder else None))
    expected = eager_output(eager_model, run.decoder_ids)
    if dtype != torch.float32:
        logits = eager_output(hf, run.decoder_ids, attentions=False).logits[0, : len(run.decoder_ids or IDS)]
        return {
            "Attention": judge(half.compare_attention, run, expected, has_decoder, dtype),
            "Predict": judge(half.compare_predictions, run, logits, dtype),
            "Lens": judge(half.compare_lens, run, logits, dtype),
            "Causes": judge(half.compare_causes, model, run, logits, dtype),
            "Batch": judge(compare_batch, model, dtype),
        }
    logits = expected.logits[0, : len(run.decoder_ids or IDS)]
    return {
        "Attention": judge(compare_attention, run, expected, has_decoder),
        "Predict": judge(compare_predictions, model, run, logits),
        "Lens": judge(compare_lens, run, logits),
        "Causes": judge(compare_causes, model, run, eager_model, logits),
        "Batch": judge(compare_batch, model, dtype),
    }
