"""Records as bytes. Arrays travel raw in msgpack, and as nested lists in JSON."""

import json as json_module
from typing import Any

from msgspec import Raw, json, msgpack

from explorer.records.base import Array, Record

_ARRAY_EXTENSION = 1
_DEEPEST = 100


def to_json(record: Record) -> bytes:
    return json.encode(record, enc_hook=lambda array: array.tolist())


def parse_json(content: str | bytes) -> Any:
    """A user's. What is nested too deeply for the code that walks it later raises RecursionError here."""
    level = [parsed := json_module.loads(content)]
    for _ in range(_DEEPEST):
        inner = (
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        )
        if not (level := [value for values in inner for value in values]):
            return parsed
    raise RecursionError


def pack(message: object) -> bytes:
    return msgpack.encode(message, enc_hook=_pack_array)


def unpack(data: bytes | Raw, kind: Any) -> Any:
    return msgpack.decode(data, type=kind, ext_hook=_unpack_array)


def _pack_array(array: Array) -> msgpack.Ext:
    return msgpack.Ext(_ARRAY_EXTENSION, msgpack.encode((array.dtype.str, array.shape, array.tobytes())))


def _unpack_array(_code: int, data: memoryview) -> Array:
    import numpy as np

    dtype, shape, raw = msgpack.decode(data)
    return np.frombuffer(raw, dtype=dtype).reshape(shape)
