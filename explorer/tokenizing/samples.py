"""A first text that suits the model."""

from explorer.records.questions import Prompt
from explorer.tokenizing.reader import Reader

_OPEN_ENDED = (
    "When John and Mary went to the shops, John gave the bag to",
    "철수와 영희가 가게에 갔을 때, 철수는 가방을",
)
_WITH_MASK = ("The capital of France is {mask}.", "나는 {mask} 밥을 먹었다.")
_MAX_TOKENS_PER_WORD = 2


def sample_text(reader: Reader, masked: bool) -> str:
    """English, unless the vocabulary shreds it and reads Korean well."""
    mask = reader.tokenizer.mask_token
    english, korean = [text.format(mask=mask) for text in _WITH_MASK] if masked and mask else _OPEN_ENDED
    return korean if not _reads_well(reader, english) and _reads_well(reader, korean) else english


def _reads_well(reader: Reader, text: str) -> bool:
    reading = reader.read(Prompt(text), "keep")
    plain = [id for id in reading.run.ids if id not in reading.special]
    return len(plain) <= _MAX_TOKENS_PER_WORD * len(text.split()) and not reading.counts.unknown
