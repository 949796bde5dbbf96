"""Keeps a hub token out of everything that we print or store."""

import os
import re
import sys
import threading
import traceback

_SECRET = re.compile(r"\b(hf|api_org)_(oauth_|jwt_)?[A-Za-z0-9]{20,}[\w.-]*|(?<=Bearer )\S+|(?<=://)[^/\s@]+(?=@)")
_VARIABLES = ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")
_SHORTEST = 8


def redacted(text: str) -> str:
    """A library's error can quote a request's headers, or an address with a password."""
    for word in (word for name in _VARIABLES for word in os.environ.get(name, "").split()):
        text = text.replace(word, "***") if len(word) >= _SHORTEST else text
    return _SECRET.sub("***", text)


def crash_report(error: BaseException | None) -> str:
    return redacted("".join(traceback.format_exception(error)))


def keep_process_private() -> None:
    """For a process that is ours alone, before it imports the hub's client."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    sys.excepthook = lambda _, error, __: print(crash_report(error), file=sys.stderr)
    threading.excepthook = lambda failed: print(crash_report(failed.exc_value), file=sys.stderr)
