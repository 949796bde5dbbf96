"""Finds a server that holds a model already."""

import os
import socket
from pathlib import Path

from explorer.records.inputs import ModelSpec
from explorer.service import address
from explorer.service.link import Link
from explorer.service.process import WorkerProcess
from explorer.service.protocol import FirstRun, Hello, frame

GREETING = "{build:16} {pid:10}\n"
"""Of fixed length and form, so that any version can read any other's."""

_PATIENCE_SECONDS = 3


def link_to(spec: ModelSpec, first_run: FirstRun | None = None) -> Link:
    found = attach(spec, first_run=first_run)
    return found if isinstance(found, Link) else WorkerProcess(spec, found)


def attach(spec: ModelSpec, is_command: bool = False, first_run: FirstRun | None = None) -> Link | str:
    """Or else why a server that is there can't be used. That is empty if there is none."""
    problem = ""
    for path in address.sockets_serving(spec):
        connection = socket.socket(socket.AF_UNIX)
        try:
            build, pid = _greeting(connection, path)
            if build == address.build():
                connection.sendall(frame(Hello(os.fsencode(Path.cwd()), is_command, first_run)))
                return Link(connection, "server", f"Attached to the server that holds this model (process {pid}).")
            problem = f"The server in process {pid} is of another version, so it isn't used. Restart it."
        except TimeoutError:
            problem = "This model's server doesn't answer, so it isn't used. It may be suspended."
        except (OSError, ValueError):
            pass  # what a killed server left, or none at all
        connection.close()
    return problem


def _greeting(connection: socket.socket, path: Path) -> tuple[str, int]:
    connection.settimeout(_PATIENCE_SECONDS)
    connection.connect(str(path))
    build, pid = connection.recv(len(GREETING.format(build="", pid=0))).decode().split()
    connection.settimeout(None)
    return build, int(pid)
