"""The value of --max-memory."""

import re

from explorer.errors import ExplorerError

MaxMemory = dict[int | str, int]
"""Bytes, by a GPU's number, or by mps, cpu or disk."""

_SHARE = re.compile(
    r"(?:(?:cuda:|gpu)?(?P<gpu>\d{1,4})|(?P<place>cpu|disk|mps))\s*[=:]\s*"
    r"(?:0|(?P<amount>\d{1,15}(?:\.\d+)?)\s*(?:(?P<power>[kmgt])(?P<binary>i)?b?|b))"
)


def max_memory_in(text: str | None) -> MaxMemory:
    shares: MaxMemory = {}
    for part in filter(None, map(str.strip, (text or "").split(","))):
        if (share := _SHARE.fullmatch(part.lower())) is None:
            raise ExplorerError(
                f"Can't read {part!r} in --max-memory. Give sizes with units for GPUs by number, cpu or disk: "
                "0=20GB,cpu=64GB."
            )
        if (place := share["place"] or int(share["gpu"])) in shares:
            raise ExplorerError(f"--max-memory names {place} twice. Give each device one size.")
        unit = (1024 if share["binary"] else 1000) ** " kmgt".index(share["power"] or " ")
        shares[place] = int(float(share["amount"] or 0) * unit)
    return shares
