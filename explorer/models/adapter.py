"""A PEFT adapter, put into its base model's own modules."""

import re
from copy import deepcopy
from typing import Any

import transformers
from transformers import PreTrainedConfig, PreTrainedModel

from explorer.errors import ExplorerError
from explorer.models.checkpoint.store import Store
from explorer.models.checkpoint.stored import read_headers
from explorer.models.quiet import quietly_loading
from explorer.models.seeding import seeded
from explorer.records.report import AdapterReport

_PREFIX = "base_model.model."
_CLASSES = {
    "CAUSAL_LM": "MODEL_FOR_CAUSAL_LM_MAPPING",
    "SEQ_CLS": "MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING",
    "TOKEN_CLS": "MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING",
    "QUESTION_ANS": "MODEL_FOR_QUESTION_ANSWERING_MAPPING",
    "FEATURE_EXTRACTION": "MODEL_MAPPING",
}
_WRAPPED = re.compile(r"\.(modules_to_save|original_module)")
_LABEL_HEAD = re.compile(r"(classifier|classifier\.out_proj|score)\.weight")


class Adapter:
    def __init__(self, store: Store) -> None:
        try:
            import peft
        except ImportError as error:
            raise ExplorerError(f"{store.name} is a PEFT adapter, which needs peft. Run `pip install peft`.") from error
        self._peft: Any = peft
        self.random: tuple[str, ...] = ()
        """Embeddings for new tokens that the adapter needs and didn't save."""
        self._store, self._what = store, f"the adapter {store.name}"
        with quietly_loading(self._what):
            self._config = self._peft.PeftConfig.from_pretrained(str(store.folder))
            if self._config.is_prompt_learning:
                raise ExplorerError(
                    f"{store.name} is a prompt-learning adapter, whose virtual tokens can't be shown. Open its base."
                )
            if store.local_weights() and store.weights_name != store.weights_names[0]:
                shapes = {name: list(tensor.shape) for name, tensor in self._tensors().items()}
            else:
                shapes = {name: shape for name, (shape, _) in read_headers(store).items()}
        self._shapes = {name.removeprefix(_PREFIX): shape for name, shape in shapes.items()}

    def model_class(self, config: PreTrainedConfig, of_base: Any) -> Any:
        """An adapter can bring a head that its base lacks. This sets that head's size in `config`."""
        for name, shape in self._shapes.items():
            if _LABEL_HEAD.fullmatch(name) and shape[0] != config.num_labels:
                config.num_labels = shape[0]
        mapping = getattr(transformers, _CLASSES.get(self._config.task_type, ""), {})
        if type(config) not in mapping or (self._config.task_type == "CAUSAL_LM" and of_base.can_generate()):
            return of_base
        return mapping[type(config)]

    def supplies(self, name: str) -> bool:
        return name in self._shapes

    def overwrites(self, name: str) -> bool:
        """Saved embeddings can be tied to a tensor of another name, and some ways to initialise change the base."""
        saved = [stored.replace(".base_layer", "") for stored in self._shapes if "lora_" not in stored]
        plain = getattr(self._config, "init_lora_weights", True) in (True, False, "gaussian")
        is_table = re.search(r"embed|wte|lm_head|shared|decoder\.(weight|bias)", name)
        return not plain or any(is_table or stored.endswith(name) for stored in saved)

    def outline(self, skeleton: PreTrainedModel) -> None:
        """Adds its modules to a model on the meta device."""
        with quietly_loading(self._what), skeleton.device:
            self._resize(skeleton)
            config = deepcopy(self._config)
            config.init_lora_weights = False  # some ways to initialise need the base's values
            self._peft.get_peft_model(skeleton, config, low_cpu_mem_usage=True)

    def apply(self, hf: PreTrainedModel) -> AdapterReport:
        folder = str(self._store.folder)
        with quietly_loading(self._what), seeded():
            self._resize(hf)
            wrapped = self._peft.PeftModel.from_pretrained(hf, folder, torch_device="cpu")
            outcome = wrapped.load_adapter(folder, "default", torch_device="cpu")  # only this call reports
            tensors = self._tensors()
        hf.eval()
        unmatched = {_stored_name(name) for name in outcome.unexpected_keys}
        applied = {
            _stored_name(name): tensor for name, tensor in tensors.items() if _stored_name(name) not in unmatched
        }
        # peft can save a whole module twice, once more under its wrapper's name.
        unmatched -= {name for name in unmatched if _WRAPPED.search(name) and _WRAPPED.sub("", name) in self._shapes}
        absent = sorted(map(_stored_name, outcome.missing_keys))
        all_zero = [name for name, tensor in applied.items() if not tensor.any()]
        return AdapterReport(sorted(applied), sorted(unmatched), absent, sorted(all_zero))

    def _tensors(self) -> dict[str, Any]:
        return dict(self._peft.load_peft_weights(str(self._store.folder), device="cpu"))

    def _resize(self, hf: PreTrainedModel) -> None:
        """To the embeddings that the adapter was trained with."""
        table: Any = hf.get_input_embeddings()
        path = next(name for name, module in hf.named_modules() if module is table)
        saved = (self._shapes.get(f"{path}.{name}") for name in ("weight", "base_layer.weight"))
        own = next(filter(None, saved), None)
        shape, rows = own or self._shapes.get("lm_head.weight"), table.num_embeddings
        trained = getattr(self._config, "trainable_token_indices", None) or []
        if isinstance(trained, list) and max(trained, default=0) >= (shape[0] if shape else rows):
            raise ExplorerError(
                f"{self._store.name} trains tokens that its base lacks, and didn't save their embeddings. "
                "Save it with save_embedding_layers=True, or give --base a model that has them."
            )
        if shape and shape[0] != rows:
            hf.resize_token_embeddings(shape[0], mean_resizing=False)
            if shape[0] > rows and not own:
                self.random = (f"rows {rows} to {shape[0] - 1} of {path}.weight",)


def adapter_notes(report: AdapterReport) -> tuple[str, ...]:
    notes = []
    if report.unmatched or report.absent:
        notes.append(
            f"The adapter doesn't fit its base: {len(report.unmatched)} of its tensors have no place, and "
            f"{len(report.absent)} that its config calls for are absent."
        )
    second_halves = [name for name in report.applied if "lora_B" in name]
    if second_halves and set(second_halves) <= set(report.all_zero):
        notes.append("Every lora_B tensor is zero, so the adapter's low-rank part changes nothing.")
    return tuple(notes)


def _stored_name(name: str) -> str:
    return name.removeprefix(_PREFIX).replace(".default", "")
