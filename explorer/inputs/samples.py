"""Texts that suit the model: a first one, and a repeated random one."""

import random

from explorer.inputs.encoding import encode
from explorer.inputs.tokenizer import Tokenizer
from explorer.records.inputs import Prompt
from explorer.records.tasks import CLASSIFYING, Task

_OPEN_ENDED = (
    "When John and Mary went to the shops, John gave the bag to",
    "철수와 영희가 가게에 갔을 때, 철수는 가방을",
)
_WITH_MASK = ("The capital of France is {mask}.", "나는 {mask} 밥을 먹었다.")
_REVIEW = Prompt("The film starts slowly, but I loved every minute of it.")
_TWO_SENTENCES = Prompt("The man went to the store.", pair="He bought a gallon of milk.")
_BY_TASK: dict[Task | None, Prompt] = {
    "replaced-token": Prompt("The children drank their homework after school."),
    "token-classification": Prompt("Marie Curie moved from Warsaw to Paris."),
    "question-answering": Prompt(
        "Who got the bag?", pair="John and Mary went to the shops. John gave the bag to Mary."
    ),
    "next-sentence": _TWO_SENTENCES,
    "sentence-order": _TWO_SENTENCES,
    **dict.fromkeys(CLASSIFYING, _REVIEW),
}
_MAX_TOKENS_PER_WORD = 2
REPEATED_TOKENS = 50


def sample_prompt(tokenizer: Tokenizer, task: Task | None) -> Prompt:
    """English, unless the vocabulary shreds it and reads Korean well."""
    mask = tokenizer.hf.mask_token
    english, korean = _OPEN_ENDED
    if task == "fill-mask" and mask:
        english, korean = (text.format(mask=mask) for text in _WITH_MASK)
    if not _reads_well(tokenizer, english) and _reads_well(tokenizer, korean):
        return Prompt(korean)
    return _BY_TASK.get(task, Prompt(english))


def repeated_ids(tokenizer: Tokenizer) -> tuple[int, ...]:
    """Always the same, in the tokenizer's template, or after its BOS token if it has no template."""
    hf, size = tokenizer.hf, len(tokenizer.hf)
    example = encode(hf, Prompt("a"))
    own = [at for at, added in enumerate(example.added) if not added]
    before, after = example.ids[: own[0]], example.ids[own[-1] + 1 :]
    if not before and not after and hf.bos_token_id is not None:
        before = [hf.bos_token_id]
    # Both ends of a vocabulary hold bytes, placeholders and tokens that were hardly trained.
    usual = [id for id in range(size // 25, size * 4 // 5) if id not in tokenizer.special]
    room = (tokenizer.limit - len(before) - len(after)) // 2 if tokenizer.limit else REPEATED_TOKENS
    half = random.Random(0).sample(usual, max(min(REPEATED_TOKENS, room, len(usual)), 0))
    return (*before, *half, *half, *after)


def _reads_well(tokenizer: Tokenizer, text: str) -> bool:
    encoding = tokenizer.read(Prompt(text), "keep")
    plain = [id for id in encoding.input.ids if id not in encoding.special]
    return len(plain) <= _MAX_TOKENS_PER_WORD * len(text.split()) and not encoding.counts.unknown
