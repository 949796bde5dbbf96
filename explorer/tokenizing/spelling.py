"""Vocabulary pieces as a person reads them."""

import re
from collections.abc import Container

from explorer.records.tokens import Pipeline

# Byte-level vocabularies spell printable Latin-1 bytes as themselves, and the others as U+0100 onwards.
_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
_SHIFTED = [byte for byte in range(256) if byte not in _PRINTABLE]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {chr(256 + index): byte for index, byte in enumerate(_SHIFTED)}

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_LOOSE_BYTES = re.compile("[\udc80-\udcff]+")


class Spelling:
    """Undoes one vocabulary's own notation for spaces and bytes."""

    def __init__(self, pipeline: Pipeline | None, literal: Container[str]) -> None:
        self._literal = literal
        self._byte_level = pipeline is not None and "ByteLevel" in f"{pipeline.pre_tokenizer} {pipeline.decoder}"

    def label(self, piece: str) -> str:
        if piece in self._literal:
            return piece
        if self._byte_level and all(character in _BYTE_OF for character in piece):
            return _read_bytes(bytes(_BYTE_OF[character] for character in piece))
        if fallback := _FALLBACK_BYTE.fullmatch(piece):
            return _read_bytes(bytes.fromhex(fallback[1]))
        return piece.replace("▁", " ")


def _read_bytes(raw: bytes) -> str:
    """Whole characters as text, and the bytes of a partial one as ‹EC 95›."""
    text = raw.decode(errors="surrogateescape")
    return _LOOSE_BYTES.sub(lambda loose: f"‹{loose[0].encode(errors='surrogateescape').hex(' ').upper()}›", text)
