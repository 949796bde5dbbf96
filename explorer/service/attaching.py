"""Finds a server that holds a model already."""

import os
import select
import socket
from pathlib import Path

from explorer.records.inputs import ModelSpec
from explorer.service import address
from explorer.service.link import Link, is_suspended, listening_process
from explorer.service.process import WorkerProcess
from explorer.service.protocol import FirstRun, Hello, frame

GREETING = "{build:16} {pid:10}\n"
"""Of fixed length and form, so that any version can read any other's."""

_PATIENCE_SECONDS = 3
_USUAL_SECONDS = 0.1


class _Unusable(Exception):
    """Why a server is passed over."""


def link_to(spec: ModelSpec, first_run: FirstRun | None = None) -> Link:
    found = attach(spec, first_run=first_run)
    return found if isinstance(found, Link) else WorkerProcess(spec, found)


def attach(spec: ModelSpec, is_command: bool = False, first_run: FirstRun | None = None) -> Link | str:
    """Or else why a server that is there can't be used. That is empty if there is none."""
    problem = ""
    for path in address.sockets_serving(spec):
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_PATIENCE_SECONDS)
            connection.connect(str(path))
            return _greeted(connection, Hello(os.fsencode(Path.cwd()), is_command, first_run))
        except _Unusable as reason:
            problem = str(reason)
        except TimeoutError:
            problem = "This model's server doesn't answer, so it isn't used. It may be suspended."
        except (OSError, ValueError):
            pass  # what a killed server left, or none at all
        connection.close()
    return problem


def _greeted(connection: socket.socket, hello: Hello) -> Link:
    pid = listening_process(connection)
    if not select.select([connection], [], [], _USUAL_SECONDS)[0] and is_suspended(pid):
        raise _Unusable(f"The server is suspended, so it isn't used. `fg` or `kill -CONT {pid}` resumes it.")
    build, own_pid = connection.recv(len(GREETING.format(build="", pid=0))).decode().split()
    if build != address.build():
        raise _Unusable(f"The server in process {own_pid} is of another version, so it isn't used. Restart it.")
    connection.settimeout(None)
    connection.sendall(frame(hello))
    remark = f"Attached to the server that holds this model (process {own_pid})."
    return Link(connection, "server", remark, int(own_pid) if pid is None else pid)
