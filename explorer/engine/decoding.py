"""What an encoder-decoder's decoder reads."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import PreTrainedModel, StoppingCriteriaList

from explorer.engine import patching
from explorer.engine.placement import input_device
from explorer.engine.quiet import quietly
from explorer.engine.seeding import seeded
from explorer.errors import Abandoned, ExplorerError, summarise
from explorer.records.questions import RunId

MOST_NEW_TOKENS = 256

_CUT = "The model hadn't finished after {} tokens, so the decoder's text stops there."
_NO_HEAD = "This model has no head to write with, so its decoder reads the same text."


def first_ids(hf: PreTrainedModel, run: RunId) -> tuple[int, ...] | None:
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


def decoder_ids(
    hf: PreTrainedModel, run: RunId, limit: int | None, still_wanted: Callable[[], bool]
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """With what should be said about them. As in training, the token that ends the text isn't read."""
    if run.target_ids is not None:
        return _shifted(hf, run.target_ids), ()
    if not hf.can_generate():
        return _shifted(hf, run.ids), (_NO_HEAD,)
    most = min(MOST_NEW_TOKENS, limit - 1) if limit else MOST_NEW_TOKENS
    written = _greedy(hf, run, most, still_wanted)
    return written[:-1], (_CUT.format(most),) * (len(written) > most)


def _shifted(hf: Any, target: tuple[int, ...]) -> tuple[int, ...]:
    if hasattr(hf, "prepare_decoder_input_ids_from_labels") and hf.config.pad_token_id is not None:
        # Not every model just shifts: mBART moves its language token to the front.
        return tuple(hf.prepare_decoder_input_ids_from_labels(labels=torch.tensor([target]))[0].tolist())
    return (_start_id(hf), *target[:-1])


def _greedy(hf: Any, run: RunId, most: int, still_wanted: Callable[[], bool]) -> tuple[int, ...]:
    def abandon(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        if not still_wanted():
            raise Abandoned
        return ids.new_zeros(1, dtype=torch.bool)

    ids = torch.tensor([run.ids], device=input_device(hf))
    with patching.step(hf), patching.settings_kept(hf), seeded(ids.device), quietly():
        try:
            written = hf.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
                return_dict_in_generate=False,
                max_new_tokens=most,
                stopping_criteria=StoppingCriteriaList([abandon]),
            )
        except Exception as error:
            raise ExplorerError(
                f"{type(hf).__name__} failed to write the decoder's text. {summarise(error)} "
                "Give one with --decoder-text (in the app, press D)."
            ) from error
    return tuple(written[0].tolist())
