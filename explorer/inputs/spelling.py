"""Vocabulary pieces as a person reads them."""

import re
from collections.abc import Container, Sequence
from functools import cache
from itertools import groupby

from explorer.records.tokens import Pipeline

# Byte-level vocabularies spell printable Latin-1 bytes as themselves, and the others as U+0100 onwards.
_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + index): byte for index, byte in enumerate(_SHIFTED)}

FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_LOOSE_BYTES = re.compile("[\udc80-\udcff]+")


class Spelling:
    """Undoes one vocabulary's own notation for spaces and bytes."""

    def __init__(self, pipeline: Pipeline | None, literal: Container[str], bytes_as_latin_1: bool = False) -> None:
        self._literal, self._bytes_as_latin_1 = literal, bytes_as_latin_1
        self._byte_level = pipeline is not None and "ByteLevel" in f"{pipeline.pre_tokenizer} {pipeline.decoder}"
        self._read = cache(self._spell)

    def label(self, piece: str) -> str:
        """Whole characters as text, and the bytes of a partial one as ‹EC95›."""
        return _LOOSE_BYTES.sub(lambda loose: f"‹{_encode(loose[0]).hex().upper()}›", self._read(piece))

    def labels(self, pieces: Sequence[str]) -> list[str]:
        """In a text, bytes also name the character that they are part of: ‹안:EC95›."""
        read = {piece: self._read(piece) for piece in set(pieces)}
        partial = {piece for piece, text in read.items() if _LOOSE_BYTES.search(text)}
        labels: list[str] = []
        for is_partial, group in groupby(pieces, key=partial.__contains__):
            texts = [read[piece] for piece in group]
            labels += _with_characters(texts) if is_partial else texts
        return labels

    def _spell(self, piece: str) -> str:
        """Bytes that aren't a whole character come out as surrogates."""
        if piece in self._literal:
            return piece
        if self._byte_level and all(character in _BYTE_OF for character in piece):
            return _decode(bytes(_BYTE_OF[character] for character in piece))
        if self._bytes_as_latin_1 and len(piece) == 1 and piece < "\u0100":
            return _decode(piece.encode("latin-1"))
        if fallback := FALLBACK_BYTE.fullmatch(piece):
            return _decode(bytes.fromhex(fallback[1]))
        return piece.replace("▁", " ")


def _with_characters(texts: list[str]) -> list[str]:
    owners = [
        (at, character) for at, character in enumerate(_decode(_encode("".join(texts)))) for _ in _encode(character)
    ]
    labels, reached = [], 0
    for text in texts:
        raw, parts = _encode(text), []
        for (_, character), group in groupby(
            zip(owners[reached : reached + len(raw)], raw, strict=True), key=lambda pair: pair[0]
        ):
            own = bytes(byte for _, byte in group)
            if _LOOSE_BYTES.match(character):
                parts.append(f"‹{own.hex().upper()}›")
            else:
                parts.append(character if own == _encode(character) else f"‹{character}:{own.hex().upper()}›")
        labels.append("".join(parts))
        reached += len(raw)
    return labels


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decode(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")
