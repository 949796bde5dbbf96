"""Tiny models' products are too small for oneDNN to be chosen."""

from explorer.runtime.kernels import linear, trial


def use_onednn_everywhere(patch):
    """`patch` is `setattr`, or a monkeypatch's."""
    patch(linear, "_FEWEST_WEIGHTS", 1)
    patch(trial, "_winners", dict)
    patch(trial, "_trial", lambda *_: (True, False))
