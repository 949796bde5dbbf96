"""transformers' own `generate`, on one text, with one beam and without its sampling."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import count
from typing import Any

import torch

from explorer.errors import ExplorerError, check_device, summarise
from explorer.models.devices.memory import input_device
from explorer.models.quiet import quietly
from explorer.models.seeding import seeded
from explorer.records.inputs import RunId
from explorer.runtime import hooks, overrides, turn, windows
from explorer.runtime.capture import Capture
from explorer.runtime.edits import Lengths, taps_of
from explorer.runtime.hooks import Blocks
from explorer.runtime.model_inputs import decoder_vocabulary

OTHER_LOOPS = (
    *("guidance_scale", "prompt_lookup_num_tokens", "assistant_early_exit", "penalty_alpha", "dola_layers"),
    *("force_words_ids", "watermarking_config", "max_time"),
)
"""Settings under which a step wouldn't be one pass and one choice, or wouldn't be the same each time."""


def call_generate(capture: Capture, lead: tuple[int, ...], most: int, run: RunId | None = None, **options: Any) -> Any:
    """`lead` is what a decoder has read so far, if that is more than its start token. `run` is another text."""
    hf: Any = capture.hf
    run = run or capture.run
    _check_forced_tokens(hf)
    ids = torch.tensor([run.ids], device=input_device(hf))
    options |= {name: None for name in OTHER_LOOPS if getattr(hf.generation_config, name, None) is not None}
    if capture.has_encoded(run):
        options["encoder_outputs"] = capture.encoded
    if lead:
        # mBART's text begins with its language, and `generate` would put a start token before that.
        options |= {"decoder_input_ids": torch.tensor([lead], device=ids.device), "decoder_start_token_id": lead[0]}
    if run.type_ids is not None and not hf.config.is_encoder_decoder:
        options["token_type_ids"] = torch.tensor([run.type_ids], device=ids.device)
    with overrides.step(hf), overrides.settings_kept(hf), seeded(ids.device), turn.process_wide(_silently):
        try:
            with _edited(capture, run, lead), overrides.around_attention(windows.attend):
                return hf.generate(
                    input_ids=ids,
                    attention_mask=torch.ones_like(ids),
                    do_sample=False,
                    num_beams=1,
                    disable_compile=True,  # on a GPU, a static cache would have our hooks compiled
                    num_return_sequences=1,
                    return_dict_in_generate=False,
                    max_new_tokens=most,
                    **options,
                )
        except ExplorerError:
            raise
        except Exception as error:
            check_device(error)
            raise ExplorerError(f"{type(hf).__name__} failed to generate. {summarise(error)}") from error


@contextmanager
def _silently() -> Iterator[None]:
    """Reformer prints its warnings, which would spoil a command's JSON."""
    with quietly(), redirect_stdout(None):
        yield


def _check_forced_tokens(hf: Any) -> None:
    """transformers indexes the logits with these, unchecked."""
    rows = decoder_vocabulary(hf)
    for name in ("forced_bos_token_id", "forced_eos_token_id"):
        forced = getattr(hf.generation_config, name, None) or 0
        if rows and torch.tensor(forced).max() >= rows:
            raise ExplorerError(f"The generation config's {name} is {forced}, and this model's ids end at {rows - 1}.")


@contextmanager
def _edited(capture: Capture, run: RunId, lead: tuple[int, ...]) -> Iterator[None]:
    """The run's edits, in each step. As in any pass, it can give way before each block."""
    by_stack: dict[bool, Sequence[int]] = {False: [len(run.ids)]}
    if capture.decoder_ids:
        by_stack[True] = [len(lead) or 1]
    blocks, lengths, steps = Blocks(capture.hf), Lengths(1, by_stack, generated=0), count()

    def begin_step() -> None:
        blocks.begun.clear()
        lengths.generated = next(steps)

    with blocks.tapped(taps_of(capture.edits, lengths)), hooks.before_call(capture.hf, begin_step):
        yield
