"""How heads, tokens and buckets are named in the pictures of attention."""

from functools import lru_cache

from explorer.analyses.attention.results import Matrix
from explorer.drawing import text
from explorer.drawing.lines import clip

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def long_name(record: Matrix) -> str:
    head = "mean of heads" if record.head is None else f"head {record.head}"
    return text.dotted(record.kind, f"layer {record.layer}", head)


def short_name(record: Matrix) -> str:
    return f"mean of layer {record.layer}" if record.head is None else f"head {record.layer}.{record.head}"


def brief(label: str) -> str:
    return clip(text.token(label), 16)


@lru_cache(maxsize=2)
def bucket_prefixes(record: Matrix) -> list[str] | None:
    """By position: its bucket in each hash round."""
    if record.buckets is None:
        return None
    return [",".join(map(str, rounds)).translate(_SUBSCRIPTS) for rounds in record.buckets.tolist()]
