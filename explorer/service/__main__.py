"""The worker process: `python -m explorer.service SOCKET_FD`. It lives as long as its socket."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from explorer import scratch
from explorer.records.inputs import ModelSpec
from explorer.redaction import keep_process_private
from explorer.service.channel import Channel
from explorer.service.process_setup import Terminated, settle_in

_CLEAN_UP_SECONDS = 0.8


def main() -> None:
    # Importing torch and transformers makes millions of objects and no garbage.
    gc.disable()
    keep_process_private()
    try:
        settle_in()
        _serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
        _exit(0)
    except Terminated as terminated:
        _exit(128 + terminated.number)


def _serve(channel: Channel) -> None:
    from explorer.service.connection import Connection
    from explorer.service.host import Host

    def open_model() -> None:
        assert spec is not None
        host.open(spec)
        gc.freeze()
        gc.enable()

    threading.Thread(target=_end_with, args=[channel], daemon=True).start()
    if spec := next(channel.messages(ModelSpec), None):
        Connection(host := Host(), channel).serve(first=open_model)
        channel.closed.wait()


def _end_with(channel: Channel) -> None:
    """Asks the main thread to unwind, and doesn't wait long: it may be deep inside one operation."""
    channel.closed.wait()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_CLEAN_UP_SECONDS)
    _exit(0)


def _exit(status: int) -> NoReturn:
    """Skips torch's slow teardown."""
    scratch.remove_all()
    os._exit(status)


if __name__ == "__main__":
    main()
