"""Which tasks a checkpoint has a head for, the class that runs each, and where its logits are."""

import re
from collections.abc import Iterable
from typing import Any, get_args

import torch
import transformers
from torch import Tensor
from transformers import PreTrainedConfig
from transformers.models.auto import modeling_auto as auto

from explorer.errors import ExplorerError
from explorer.records.tasks import CLASSIFYING, OVER_VOCABULARY, Task, task_named_by

# A wrapper that also takes images or sound runs its language model alone when it is given none.
_GENERATIVE = {
    *auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values(),
    *auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.values(),
    *auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.values(),
}
_MAPPINGS: dict[Task, str] = {
    "next-token": "CAUSAL_LM",
    "fill-mask": "MASKED_LM",
    "sequence-to-sequence": "SEQ_TO_SEQ_CAUSAL_LM",
    "token-classification": "TOKEN_CLASSIFICATION",
    "question-answering": "QUESTION_ANSWERING",
    **dict.fromkeys(CLASSIFYING, "SEQUENCE_CLASSIFICATION"),
}
_STORED_HEADS: dict[Task, re.Pattern[str]] = {
    "fill-mask": re.compile(r"^((cls\.)?predictions|lm_head|vocab_projector|generator_predictions)\."),
    "next-sentence": re.compile(r"\bseq_relationship\."),
    "sentence-order": re.compile(r"\bsop_classifier\."),
}
_OUTPUTS: dict[Task | None, str] = {
    "fill-mask": "prediction_logits",
    "next-sentence": "seq_relationship_logits",
    "sentence-order": "sop_logits",
}


def tasks_of(model_class: Any, config: PreTrainedConfig) -> tuple[Task, ...]:
    """The usual one first."""
    classes = [cls.__name__ for cls in model_class.__mro__]
    named = next(filter(None, map(task_named_by, classes)), None)
    is_encoder = config.model_type in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if named == "text-classification":
        return _classifying(config)
    if named not in (None, "next-token", "fill-mask"):
        assert named is not None
        return (named,)
    if config.is_encoder_decoder:
        return ("sequence-to-sequence",) if model_class.can_generate() else ()
    if getattr(config, "attn_type", None) == "bi":  # XLNet predicts only what a permutation mask hides
        return ()
    if is_encoder and any(name.endswith("ForPreTraining") for name in classes):
        if config.model_type in auto.MODEL_FOR_NEXT_SENTENCE_PREDICTION_MAPPING_NAMES:
            return "fill-mask", "next-sentence"
        return ("fill-mask", "sentence-order") if config.model_type == "albert" else ("fill-mask",)
    # An encoder's language-model head sees the whole text, whatever its name, unless the config says otherwise.
    looks_back = not is_encoder or getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if looks_back and (named == "next-token" or not _GENERATIVE.isdisjoint(classes)):
        return ("next-token",)
    masked = named == "fill-mask" or not set(classes).isdisjoint(auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES.values())
    return ("fill-mask",) if masked else ()


def _classifying(config: PreTrainedConfig) -> tuple[Task, ...]:
    problem = getattr(config, "problem_type", None)
    if problem == "multi_label_classification":
        return ("multi-label",)
    if problem == "regression":
        return ("regression",)
    # One output is a regression to transformers' loss, and a sigmoid's input to its pipeline.
    return ("regression", "multi-label") if config.num_labels == 1 else ("text-classification",)


def stored_tasks(tensors: Iterable[str], config: PreTrainedConfig) -> tuple[Task, ...]:
    """Those that an encoder's files hold a head for, going by these tensors' names."""
    if config.model_type not in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES or config.is_encoder_decoder:
        return ()
    return tuple(task for task, head in _STORED_HEADS.items() if any(map(head.search, tensors)))


def choose_task(wanted: Task | None, model_class: Any, config: PreTrainedConfig) -> Task | None:
    tasks = tasks_of(model_class, config)
    if wanted is not None and not _serves(model_class, config, wanted):
        raise ExplorerError(f"{model_class.__name__} has no {wanted} head. {offer(tasks)}")
    return wanted or next(iter(tasks), None)


def class_for(task: Task | None, config: PreTrainedConfig, own: Any) -> Any:
    """The checkpoint's `own` class, unless only another one has that head."""
    if task is not None and task not in get_args(Task):
        raise ExplorerError(f"{task!r} isn't a task. Choose from {', '.join(get_args(Task))}.")
    # Heads for labels share their tensors' names, so one would load as another without complaint.
    labelling = task not in OVER_VOCABULARY and not set(tasks_of(own, config)) <= set(OVER_VOCABULARY)
    if task is None or _serves(own, config, task) or (labelling and task not in _STORED_HEADS):
        return own
    mapping = getattr(transformers, f"MODEL_FOR_{_MAPPINGS.get(task, 'PRETRAINING')}_MAPPING")
    other = mapping.get(type(config), own)
    return other if _serves(other, config, task) else own


def _serves(model_class: Any, config: PreTrainedConfig, task: Task) -> bool:
    tasks = tasks_of(model_class, config)
    if task in CLASSIFYING and not set(tasks).isdisjoint(CLASSIFYING):
        return task != "text-classification" or config.num_labels != 1
    return task in tasks


def offer(tasks: tuple[Task, ...]) -> str:
    return f"Leave out --task, or choose {' or '.join(tasks)}." if tasks else "Leave out --task."


def logits_in(output: Any, task: Task | None) -> Tensor | None:
    """(token, class), or (1, class) for a whole text. An answer's two classes are its start and its end."""
    if task == "question-answering":
        start = getattr(output, "start_logits", None)
        return None if start is None else torch.stack([start, output.end_logits], dim=-1).flatten(0, 1)
    logits = getattr(output, _OUTPUTS.get(task, "logits"), getattr(output, "logits", None))
    if not isinstance(logits, Tensor):
        return None
    return logits.reshape(-1, 1 if task == "replaced-token" else logits.shape[-1])
