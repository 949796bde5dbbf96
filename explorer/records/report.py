"""How a checkpoint's files became a model."""

from msgspec import Struct

from explorer.records.base import Record


class AdapterReport(Struct, frozen=True):
    applied: list[str]
    unmatched: list[str]
    """In the adapter's file, with no place in the model."""
    absent: list[str]
    """Called for by the adapter's config, and not in its file."""
    all_zero: list[str]


class SpecialToken(Struct, frozen=True):
    role: str
    ids: dict[str, list[int]]
    """By who names it: tokenizer, config, generation config, chat template."""
    labels: dict[int, str]
    agreed: bool


class LoadReport(Record, frozen=True):
    special_tokens: list[SpecialToken]
    loaded: bool = False
    """Until the weights have loaded, the fields below are empty."""
    unused: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    adapter: AdapterReport | None = None
