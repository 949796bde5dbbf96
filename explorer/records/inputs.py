"""What names a model, a text, a run and a head. All are hashable values."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Literal, Self

from msgspec import Struct, structs

from explorer.errors import ExplorerError
from explorer.records.sites import Edit
from explorer.records.tasks import Task

Span = tuple[int, int]

Choice = int | str
"""A token or a label, by its id or its text."""


class ModelSpec(Struct, frozen=True):
    """Which model to open, and how."""

    name: str
    revision: str | None = None
    device: str = "auto"
    dtype: str | None = None
    tokenizer: str | None = None
    base: str | None = None
    random_weights: bool = False
    trust_remote_code: bool = False
    task: Task | None = None
    max_memory: str | None = None

    def placing(self, name: str) -> "ModelSpec":
        """Another model, run in the same way. Trust in one model's code, above all, says nothing about another's."""
        return ModelSpec(name, device=self.device, dtype=self.dtype, max_memory=self.max_memory)

    def beside(self, name: str) -> "ModelSpec":
        """One named in the same command. How to run a model holds for both, and which files to take for this one."""
        other = self.placing(name)
        return structs.replace(other, random_weights=self.random_weights, trust_remote_code=self.trust_remote_code)


Form = Literal["text", "chat", "messages", "ids"]


class Prompt(Struct, frozen=True, cache_hash=True):
    """What the user gives, before the tokenizer."""

    text: str = ""
    form: Form = "text"
    """How to take `text`: as it is, as a user's message, as a conversation in JSON, or as ids: a list, or a
    `BatchRow` in JSON."""
    pair: str | None = None
    bos: bool = False
    special_tokens: bool = True
    decoder_text: str | None = None
    """For an encoder-decoder, in place of its own greedy output."""
    continuation: tuple[int, ...] = ()
    """Generated ids, which follow the text's. In an encoder-decoder, all that the decoder reads."""


Overflow = Literal["refuse", "cut", "keep"]
"""What becomes of a text that is too long for the model."""


class Given(Struct, frozen=True):
    """All that the user gave for a run."""

    prompt: Prompt
    overflow: Overflow = "cut"
    edits: tuple[Edit, ...] = ()
    provisional: bool = False
    """Before transformers' tokenizer has loaded. It makes the later, exact question a new one."""


class SecondText(Struct, frozen=True):
    start: int
    pieces: tuple[str, ...]
    """Each of its tokens as the user spelled it, with the space before. Empty where the tokenizer has no offsets."""


class BatchRow(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One row of a tokenizer's batch, under transformers' names."""

    input_ids: tuple[int, ...]
    attention_mask: tuple[int, ...] | None = None
    token_type_ids: tuple[int, ...] | None = None
    position_ids: tuple[int, ...] | None = None

    def unmasked(self, values: Iterable[int]) -> tuple[int, ...]:
        """Of one value for each id, those that aren't padding's."""
        return tuple(values if self.attention_mask is None else compress(values, self.attention_mask))


class Input(Struct, frozen=True, cache_hash=True):
    """Exactly what goes into the model, and where its words are. A text only serves to produce this."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...] | None = None
    target_ids: tuple[int, ...] | None = None
    """What a decoder is to write, as transformers' `labels`. None leaves that to the model."""
    within_words: tuple[int, ...] = ()
    """The positions of the tokens that go on with the word before them."""
    decoder_ids: tuple[int, ...] | None = None
    """What a decoder reads, where that was generated. It takes the place of `target_ids`."""
    reply: Span | None = None
    """A conversation's final assistant turn with its end marker, or what was generated."""
    pair: SecondText | None = None
    padded: BatchRow | None = None
    """The row that the ids are from, where it had padding or positions of its own."""
    position_ids: tuple[int, ...] | None = None
    """Of the first ids. Any further ones count on from there."""


class RunId(Input, frozen=True):
    """An input, and the edits that the model runs it with."""

    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, input: Input, edits: tuple[Edit, ...]) -> Self:
        return cls(**{name: getattr(input, name) for name in Input.__struct_fields__}, edits=edits)


class Sampling(Struct, frozen=True):
    """How generation chooses each token."""

    temperature: float = 0
    """0 is greedy."""
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.temperature == 0 or 0.001 <= self.temperature <= 1000):
            raise ExplorerError(f"The temperature is {self.temperature}. Give 0 for greedy, or from 0.001 to 1000.")
        if self.top_k is not None and not 0 < self.top_k < 2**31:
            raise ExplorerError(f"Top-k is {self.top_k}. Give a number of candidates, 1 or more.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise ExplorerError(f"Top-p is {self.top_p}. Give a probability above 0, up to 1.")
        if not 0 <= self.seed < 2**63:
            raise ExplorerError(f"The seed is {self.seed}. Give a whole number from 0 to 2^63 - 1.")


def sampling_of(temperature: float | None, top_k: int | None, top_p: float | None, seed: int) -> Sampling:
    """Greedy, unless one of the first three is given."""
    if temperature is None:
        temperature = 0 if top_k is None and top_p is None else 1
    return Sampling(float(temperature), top_k, top_p, seed)


class Other(Struct, frozen=True):
    """The second model of a comparison."""

    spec: ModelSpec
    may_download: bool = False
    """Whether the user has agreed to a large download of it."""


def choice_of(given: str) -> Choice:
    """`id:5335` is that id, and anything else a text."""
    return int(found[1]) if (found := re.fullmatch(r"id:([0-9]{1,9})", given)) else given


def spelled(choice: Choice) -> str:
    """The reverse of `choice_of`."""
    return f"id:{choice}" if isinstance(choice, int) else choice


def shared_start(first: Sequence[int], second: Sequence[int]) -> int:
    """How many ids both begin with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))
