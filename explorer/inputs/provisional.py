"""Tokens straight from tokenizer.json, seconds before transformers has imported."""

from pathlib import Path
from typing import Any

from tokenizers import Encoding
from tokenizers import Tokenizer as RustTokenizer

from explorer.inputs.tokenizer import Tokenizer

# Bounds the work on a huge text until the model's real limit is known.
_MAX_TOKENS = 8192


def provisional_tokenizer(folder: Path) -> Tokenizer | None:
    """Its ids can differ from AutoTokenizer's, so they are marked and never run."""
    try:
        backend = RustTokenizer.from_file(str(folder / "tokenizer.json"))
    except Exception:  # tokenizers raises nothing narrower; the real tokenizer reports what is wrong
        return None
    backend.no_padding()
    backend.no_truncation()
    return Tokenizer(_FileTokenizer(backend), _MAX_TOKENS, provisional=True)


class _Encoded(dict[str, list[int]]):
    def __init__(self, encoding: Encoding) -> None:
        super().__init__(input_ids=encoding.ids, special_tokens_mask=encoding.special_tokens_mask)
        self.encodings = [encoding]


class _FileTokenizer:
    """The part of transformers' tokenizer interface that Tokenizer uses."""

    def __init__(self, backend: RustTokenizer) -> None:
        self.backend_tokenizer = backend
        self.added_tokens_decoder = backend.get_added_tokens_decoder()
        self.convert_ids_to_tokens = backend.id_to_token
        self.mask_token, self.mask_token_id = self._find("[MASK]", "<mask>")
        self.unk_token, self.unk_token_id = self._find("[UNK]", "<unk>")

    def __call__(self, *texts: str, add_special_tokens: bool, **_: Any) -> _Encoded:
        # Unlike `encode`, this lets other threads run meanwhile.
        batch = [texts[0] if len(texts) == 1 else texts]
        return _Encoded(self.backend_tokenizer.encode_batch(batch, add_special_tokens=add_special_tokens)[0])

    def __len__(self) -> int:
        return int(self.backend_tokenizer.get_vocab_size())

    def decode(self, ids: list[int]) -> str:
        return str(self.backend_tokenizer.decode(ids, skip_special_tokens=False))

    def _find(self, *spellings: str) -> tuple[str | None, int | None]:
        added = self.added_tokens_decoder.items()
        return next(((token.content, id) for id, token in added if token.content in spellings), (None, None))
