"""The worker process: `python -m explorer.worker SOCKET_FD`. It lives as long as its socket."""

import gc
import os
import signal
import socket
import sys
import threading
import time

_CLEAN_UP_SECONDS = 1


def main() -> None:
    # Importing torch and transformers makes millions of objects and no garbage.
    gc.disable()
    # torch takes every core, and a key press must not queue behind it.
    os.nice(10)
    # These unwind the main thread, so that a download removes its partial file.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, _unwind)
    from explorer.worker.server import Server

    try:
        server = Server(socket.socket(fileno=int(sys.argv[1])), _end)
        server.open()
        gc.freeze()
        gc.enable()
        server.serve_runs()
    except KeyboardInterrupt:
        os._exit(0)  # skips torch's slow teardown


def _unwind(*_: object) -> None:
    # A second signal must not interrupt the clean-up.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _end() -> None:
    """Asks the main thread to unwind, and doesn't wait long: it may be deep inside one operation."""
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_CLEAN_UP_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    main()
