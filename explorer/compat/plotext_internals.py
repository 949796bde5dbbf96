"""A private part of plotext. Tested on 6.1."""

import sys
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any


@cache
def import_plotext() -> Any:
    """Three quarters of its import go to typesetting its interactive manual, which we never open."""
    manual: Any = SimpleNamespace(docs=None)
    sys.modules.setdefault("plotext._doc.doc", manual)
    return import_module("plotext")
