"""A model: its headline facts, its module tree and its config."""

from collections.abc import Iterator

from msgspec import Struct, field, structs

from explorer.records.base import Record, Row, rows_of
from explorer.records.inputs import Prompt
from explorer.records.tasks import Task


class ModelInfo(Record, frozen=True):
    """What the app needs before any text has run. Counts are None where they aren't known yet."""

    sample: Prompt
    parameters: int | None = None
    layers: int | None = None
    heads: int | None = None
    device: str | None = None
    dtype: str | None = None
    provisional: bool = False
    encoder_decoder: bool = False
    task: Task | None = None
    tasks: tuple[Task, ...] = ()
    """All that the checkpoint has a head for."""
    mask_id: int | None = None
    repeated_ids: tuple[int, ...] = ()
    """Random tokens, and the same again."""
    text_problem: str | None = None
    """Why this model can't read a text, if it can't."""


def sample_in(prompt: Prompt, sample: Prompt) -> Prompt:
    """The sample's text, with the prompt's options."""
    return structs.replace(
        prompt, text=sample.text, pair=prompt.pair or (sample.pair if prompt.form == "text" else None)
    )


class TensorInfo(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]
    dtype: str
    device: str | None = None
    """None until it has loaded."""
    bytes: int | None = None


class ModuleInfo(Struct, frozen=True):
    name: str
    class_name: str
    settings: str


class Tree(Record, frozen=True):
    architecture: str | None
    parameters: int | None
    """Tied weights count once, and buffers don't count. None when `tensors` are those stored in the files."""
    tensors: list[TensorInfo]
    modules: list[ModuleInfo] = field(default_factory=list)
    tied: dict[str, str] = field(default_factory=dict)
    """Other names of the tensors above, each with the name that it is listed under."""
    repeated: dict[str, int] = field(default_factory=dict)
    """Blocks that run more than once in a pass, with how often."""
    quantisation: str | None = None

    def table(self) -> Iterator[Row]:
        return rows_of(self.tensors, "name shape dtype device bytes")


class Setting(Struct, frozen=True):
    key: str
    value: str
    """As JSON."""
    default: str | None = None
    """The class's default, where it is known and differs."""


class Settings(Record, frozen=True):
    config: list[Setting]
    generation: list[Setting]

    def table(self) -> Iterator[Row]:
        return rows_of(self.config, "key value default")
