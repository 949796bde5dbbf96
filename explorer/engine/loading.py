"""Builds a checkpoint's model in stages, so that its tree and tokenizer don't wait for the weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel

from explorer.checkpoint import files
from explorer.checkpoint.locate import Checkpoint, fetch_weights
from explorer.engine import anatomy
from explorer.engine.meta_device import QuickMetaOperations
from explorer.engine.model import Model
from explorer.engine.tree import dtype_name, module_tree
from explorer.errors import ExplorerError, summarise
from explorer.records.model import ModelInfo, Tree
from explorer.records.status import Progress, Report
from explorer.tokenizing.reader import Reader
from explorer.tokenizing.samples import sample_text

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class Loader:
    def __init__(self, checkpoint: Checkpoint, report: Report) -> None:
        self.checkpoint, self._report = checkpoint, report
        self.name = checkpoint.spec.name
        self.device = _device(checkpoint.spec.device)
        if checkpoint.spec.dtype not in (None, *_DTYPES):
            raise ExplorerError(f"{checkpoint.spec.dtype!r} isn't a dtype. Choose {', '.join(_DTYPES)}.")

    @cached_property
    def config(self) -> PreTrainedConfig:
        model_type = files.read_json(self.checkpoint.folder / files.CONFIG).get("model_type")
        if model_type not in transformers.CONFIG_MAPPING:
            raise ExplorerError(
                f"transformers {transformers.__version__} doesn't know {self.name}'s model type, {model_type!r}. "
                "A newer release may; a repository's own code is never run."
            )
        with self._loading("config"):
            config: PreTrainedConfig = AutoConfig.from_pretrained(self.checkpoint.folder, trust_remote_code=False)
        return config

    @cached_property
    def skeleton(self) -> PreTrainedModel:
        """The model on the meta device: every module and shape, and no memory."""
        config = deepcopy(self.config)
        with self._loading("modules"), torch.device("meta"):
            skeleton: PreTrainedModel = _model_class(config)._from_config(config, dtype=self._dtype())
        return skeleton

    @cached_property
    def reader(self) -> Reader:
        folder, config, limit = self.checkpoint.folder, self.config, anatomy.token_limit(self.skeleton)
        missing = ExplorerError(f"{self.name} has no tokenizer files, so it can't read a text. Its tree still works.")
        if not (files.has_vocabulary(folder) or (folder / "tokenizer_config.json").is_file()):
            raise missing
        with self._loading("tokenizer"):
            tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
        # Without its files, a tokenizer loads all the same, with nothing but special tokens.
        if tokenizer.vocab_files_names and not files.has_vocabulary(folder):
            raise missing
        return Reader(tokenizer, limit)

    def tree(self) -> Tree:
        return module_tree(self.skeleton)

    def info(self, loaded: PreTrainedModel | None = None) -> ModelInfo:
        hf = loaded or self.skeleton
        layers, heads = anatomy.layers_and_heads(hf)
        sample = sample_text(self.reader, masked=anatomy.task_of(hf) == "fill-mask")
        return ModelInfo(sample, anatomy.count_parameters(hf), layers, heads, str(self.device), dtype_name(hf.dtype))

    def load(self) -> Model:
        reader, model_class = self.reader, type(self.skeleton)
        fetch_weights(self.checkpoint, self._report)
        self._report(Progress("loading", "the weights"))
        with self._loading("weights"):
            loaded: Any = model_class.from_pretrained(
                self.checkpoint.folder,
                dtype=self._dtype(),
                device_map=None if self.device.type == "cpu" else self.device,
                output_loading_info=True,
            )
        hf, outcome = loaded
        return Model(hf, reader, _random_parameter_notes(sorted(outcome["missing_keys"])))

    def _dtype(self) -> torch.dtype:
        if self.checkpoint.spec.dtype:
            return _DTYPES[self.checkpoint.spec.dtype]
        # On a CPU, half precision is both slower and less exact.
        stored = self.config.dtype
        return stored if isinstance(stored, torch.dtype) and self.device.type != "cpu" else torch.float32

    @contextmanager
    def _loading(self, part: str) -> Iterator[None]:
        """Keeps transformers' own progress bars and reports off the terminal, and words its failures."""
        logging = transformers.utils.logging
        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with QuickMetaOperations():
                yield
        except ExplorerError:
            raise
        except Exception as error:
            raise ExplorerError(f"Can't load the {part} of {self.name}. {summarise(error)}") from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def _model_class(config: PreTrainedConfig) -> Any:
    """The class that saved the checkpoint. Any other would load without complaint, with a random head."""
    for name in config.architectures or []:
        named = getattr(transformers, name, None)
        if isinstance(named, type) and issubclass(named, PreTrainedModel):
            return named
    base = transformers.MODEL_MAPPING[type(config)]
    return base[0] if isinstance(base, tuple) else base


def _device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise ExplorerError(f"{name!r} isn't a device. Choose cpu, cuda, cuda:1 or mps, for example.") from error
    if device.type != "cpu":
        accelerator = torch.accelerator.current_accelerator()
        if (
            not accelerator
            or accelerator.type != device.type
            or (device.index or 0) >= torch.accelerator.device_count()
        ):
            raise ExplorerError(f"torch {torch.__version__} finds no device {name} here. Try --device cpu.")
    return device


def _random_parameter_notes(missing: list[str]) -> tuple[str, ...]:
    if not missing:
        return ()
    names = ", ".join(missing[:2]) + (f" and {len(missing) - 2} more" if len(missing) > 2 else "")
    return (f"Not in the checkpoint, and so random: {names}. Results that depend on them mean nothing.",)
