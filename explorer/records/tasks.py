"""What a model's head is for."""

from typing import Literal

Task = Literal[
    "next-token",
    "fill-mask",
    "sequence-to-sequence",
    "replaced-token",
    "token-classification",
    "text-classification",
    "multi-label",
    "regression",
    "next-sentence",
    "sentence-order",
    "question-answering",
]

WRITING: tuple[Task, ...] = ("next-token", "sequence-to-sequence")
OVER_VOCABULARY: tuple[Task, ...] = (*WRITING, "fill-mask")
TOKEN_LABELS: tuple[Task, ...] = ("replaced-token", "token-classification")
CLASSIFYING: tuple[Task, ...] = ("text-classification", "multi-label", "regression")
"""Three readings of the same head."""
TEXT_LABELS: tuple[Task, ...] = (*CLASSIFYING, "next-sentence", "sentence-order")
WHOLE_TEXT: tuple[Task, ...] = (*TEXT_LABELS, "question-answering")

_CLASS_ENDINGS: dict[str, Task] = {
    "ForCausalLM": "next-token",
    "ForMaskedLM": "fill-mask",
    "ElectraForPreTraining": "replaced-token",
    "FunnelForPreTraining": "replaced-token",
    "ForTokenClassification": "token-classification",
    "ForSequenceClassification": "text-classification",
    "ForNextSentencePrediction": "next-sentence",
    "ForQuestionAnswering": "question-answering",
    "ForQuestionAnsweringSimple": "question-answering",
}


def task_named_by(class_name: str) -> Task | None:
    return next((task for ending, task in _CLASS_ENDINGS.items() if class_name.endswith(ending)), None)
