"""The terminal app. The only package that imports Textual."""

import os

# With the Kitty keyboard protocol, some terminals lose text composed with an input method. Textual reads this once.
os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
