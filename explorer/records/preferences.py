"""What the user has set in their settings file."""

from typing import Literal

from msgspec import Struct, field

Theme = Literal["dark", "light"]


class Preferences(Struct, frozen=True):
    theme: Theme = "dark"
    resume: bool = True
    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By an action's title, in place of its own."""
