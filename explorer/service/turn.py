"""One client at a time has the model, since hooks on it are visible to all."""

import threading


class Turn:
    """A lock that goes to whoever is waiting. A plain one is taken straight back by the thread that let it go."""

    def __init__(self) -> None:
        self._next, self._held = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._next:
            self._held.acquire()

    def __exit__(self, *_: object) -> None:
        self._held.release()
