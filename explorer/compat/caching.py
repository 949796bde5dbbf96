"""Python 3.11's `cached_property` has one lock for all of a class's instances. Later versions have none.

A pass that gave way inside such a property would keep that lock, and the next client would wait for it for ever.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    def cached_property(method):
        unlocked = functools.cached_property(method)
        unlocked.lock = nullcontext()
        return unlocked
