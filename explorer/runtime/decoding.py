"""What an encoder-decoder's decoder reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from transformers import PreTrainedModel, StoppingCriteriaList

from explorer.errors import Abandoned, ExplorerError
from explorer.records.inputs import Input
from explorer.runtime.capture import Capture
from explorer.runtime.generate_call import call_generate

MOST_NEW_TOKENS = 256

Watch = Callable[[tuple[int, ...]], None]
"""Gets the decoder's text after each token that it writes."""

_CUT = "The model hadn't finished after {} tokens, so the decoder's text stops there."
_NO_HEAD = "This model has no head to write with, so its decoder reads the same text."


class Decoded(NamedTuple):
    ids: tuple[int, ...]
    targets: tuple[int, ...]
    """What is to come after each of them."""
    notes: tuple[str, ...] = ()


def first_ids(hf: PreTrainedModel, run: Input) -> tuple[int, ...] | None:
    """The least that the decoder needs for the encoder to run. A classifier wants the whole text on both sides."""
    if not hf.config.is_encoder_decoder:
        return None
    return (_start_id(hf),) if hf.can_generate() else _shifted(hf, run.ids)


def _start_id(hf: PreTrainedModel) -> int:
    settings = getattr(hf, "generation_config", None), hf.config
    names = ("decoder_start_token_id", "bos_token_id", "pad_token_id")
    found = (getattr(owner, name, None) for name in names for owner in settings)
    if (id := next((id for id in found if isinstance(id, int)), None)) is None:
        raise ExplorerError("This model's config doesn't say how its decoder starts. Add a decoder_start_token_id.")
    return id


def given(hf: PreTrainedModel, run: Input) -> Decoded | None:
    """The decoder's text, unless that is left to the model."""
    if run.decoder_ids is not None:
        return Decoded(run.decoder_ids, run.decoder_ids[1:])
    return None if run.target_ids is None else Decoded(_shifted(hf, run.target_ids), run.target_ids)


def own_text(capture: Capture, limit: int | None, still_wanted: Callable[[], bool], watch: Watch) -> Decoded:
    """As in training, the token that ends the text isn't read."""
    hf, run = capture.hf, capture.run
    if not hf.can_generate():
        return Decoded(_shifted(hf, run.ids), (), (_NO_HEAD,))
    most = min(MOST_NEW_TOKENS, limit - 1) if limit else MOST_NEW_TOKENS
    written = _greedy(capture, most, still_wanted, watch)
    return Decoded(written[:-1], written[1:], (_CUT.format(most),) if len(written) > most else ())


def _shifted(hf: Any, target: tuple[int, ...]) -> tuple[int, ...]:
    if hasattr(hf, "prepare_decoder_input_ids_from_labels") and hf.config.pad_token_id is not None:
        # Not every model just shifts: mBART moves its language token to the front.
        return tuple(hf.prepare_decoder_input_ids_from_labels(labels=torch.tensor([target]))[0].tolist())
    return (_start_id(hf), *target[:-1])


def _greedy(capture: Capture, most: int, still_wanted: Callable[[], bool], watch: Watch) -> tuple[int, ...]:
    def after_step(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        if not still_wanted():
            raise Abandoned
        watch(tuple(ids[0].tolist()))
        return ids.new_zeros(1, dtype=torch.bool)

    try:
        return tuple(call_generate(capture, (), most, stopping_criteria=StoppingCriteriaList([after_step]))[0].tolist())
    except ExplorerError as error:
        raise ExplorerError(f"{error} Give the decoder a text with --decoder-text (in the app, press D).") from error
