"""Compares one tiny model with its eager twin, view by view."""

import explorer
from explorer.records.inputs import RunId
from sweep.attention import compare_attention
from sweep.building import DECODER_IDS, IDS, CannotBuild, build, eager_output
from sweep.causes import compare_causes
from sweep.outputs import compare_lens, compare_predictions
from sweep.verdicts import NOT_BUILT, Result, judge
from tests.support.tiny import byte_level_tokenizer

VIEWS = ("Attention", "Predict", "Lens", "Causes")


def check(model_type):
    try:
        model, eager_model = build(model_type)
    except CannotBuild as reason:
        return dict.fromkeys(VIEWS, Result(NOT_BUILT, str(reason)))
    return compare(model, eager_model)


def compare(hf, eager_model):
    model, has_decoder = explorer.load(hf, byte_level_tokenizer()), hf.config.is_encoder_decoder
    run = model.run_ids(RunId(IDS, target_ids=DECODER_IDS if has_decoder else None), lambda: True)
    expected = eager_output(eager_model, run.decoder_ids)
    logits = expected.logits[0, : len(run.decoder_ids or IDS)]
    return {
        "Attention": judge(compare_attention, run, expected, has_decoder),
        "Predict": judge(compare_predictions, model, run, logits),
        "Lens": judge(compare_lens, run, logits),
        "Causes": judge(compare_causes, model, run, eager_model, logits),
    }
