"""transformers' own `generate`, on one text, with one beam and without its sampling."""

from contextlib import redirect_stdout
from typing import Any

import torch

from explorer.errors import ExplorerError, check_device, summarise
from explorer.models.devices.memory import input_device
from explorer.models.quiet import quietly
from explorer.models.seeding import seeded
from explorer.records.inputs import RunId
from explorer.runtime import overrides, windows
from explorer.runtime.capture import Capture
from explorer.runtime.edits import switched_off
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
    # Reformer prints its warnings, which would spoil a command's JSON.
    with overrides.step(hf), overrides.settings_kept(hf), seeded(ids.device), quietly(), redirect_stdout(None):
        try:
            with switched_off(hf, capture.switches), overrides.around_attention(windows.attend):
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


def _check_forced_tokens(hf: Any) -> None:
    """transformers indexes the logits with these, unchecked."""
    rows = decoder_vocabulary(hf)
    for name in ("forced_bos_token_id", "forced_eos_token_id"):
        forced = getattr(hf.generation_config, name, None) or 0
        if rows and torch.tensor(forced).max() >= rows:
            raise ExplorerError(f"The generation config's {name} is {forced}, and this model's ids end at {rows - 1}.")
