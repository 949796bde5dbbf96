"""The app's process for `explorer.show`: `python -m explorer.cli.visitor SOCKET_FD`. The state comes first."""

import gc
import os
import socket
import sys

from explorer.app.state import State
from explorer.cli.launch import launch
from explorer.records import codec
from explorer.redaction import keep_process_private
from explorer.service.link import Link
from explorer.service.protocol import LENGTH


def main() -> None:
    gc.disable()
    keep_process_private()
    lender = socket.socket(fileno=int(sys.argv[1]))
    # Nothing past the state may be read here.
    (size,) = LENGTH.unpack(lender.recv(LENGTH.size, socket.MSG_WAITALL))
    state = codec.unpack(lender.recv(size, socket.MSG_WAITALL), State)
    os._exit(launch(state, Link(lender, "borrowed", pid=os.getppid())))


if __name__ == "__main__":
    main()
