"""From what a user names as a target to one of the head's outputs."""

from transformers import PreTrainedConfig

from explorer.errors import ExplorerError, check_index
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Choice
from explorer.records.prediction import Candidate
from explorer.records.tasks import OVER_VOCABULARY, Task
from explorer.runtime.outputs.choices import Labels, Row, ids_named
from explorer.runtime.outputs.readout import Readout


def candidate_for(readout: Readout, row: Row, given: Choice) -> Candidate:
    if isinstance(given, str) and readout.task == "question-answering":
        return _answer(readout, row, given)
    id = id_of(given, readout.task, readout.tokenizer, readout.capture.hf.config)
    check_index("id", id, len(row.logits), "This head")
    return readout.choices.candidate(row, id)


def id_of(given: Choice, task: Task, tokenizer: Tokenizer, config: PreTrainedConfig) -> int:
    """Of a token or a label. It needs no run."""
    if not isinstance(given, str):
        return int(given)
    return tokenizer.single_id(given) if task in OVER_VOCABULARY else Labels(task, config).id_of(given)


def _answer(readout: Readout, row: Row, given: str) -> Candidate:
    """The same words can stand in several places of the context, and the likeliest is meant."""
    choices = readout.choices
    if not (ids := ids_named(given, {id: choices.names(id)[0] for id in range(len(row.logits))})):
        listed = ", ".join(candidate.text for candidate in choices.best(row, 10))
        raise ExplorerError(f"This head has no {given[:40]!r}. Its likeliest are {listed}.")
    return min(choices.these(row, ids), key=lambda candidate: candidate.rank)
