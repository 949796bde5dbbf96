"""A command for a model that is being served. The server runs it and draws it, and the client only prints."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from explorer.cli.output import Output
from explorer.cli.settings_file import preferences
from explorer.cli.streams import Streams, own_streams, write
from explorer.errors import ExplorerError
from explorer.records import codec
from explorer.records.questions import ModelSpec
from explorer.worker.attaching import attach
from explorer.worker.link import Link
from explorer.worker.protocol import Printed, frame, receive

if TYPE_CHECKING:
    from explorer.cli.printing import Printer


class Order(Struct, frozen=True):
    method: str
    """The Printer's."""
    arguments: bytes
    as_json: bool
    streams: Streams


def printer_for(spec: ModelSpec, as_json: bool = False, may_attach: bool = True) -> "Printer":
    streams = own_streams(preferences().theme)
    output = Output(as_json, streams)
    found = attach(spec, is_command=True) if may_attach else ""
    if remark := found.remark if isinstance(found, Link) else found:
        output.say(remark)
    if isinstance(found, Link):
        return cast("Printer", _Remote(found, as_json, streams))
    from explorer.cli.printing import Printer
    from explorer.cli.sources import Files

    return Printer(Files(spec, output.progress), output)


class _Remote:
    """Stands in for a Printer."""

    def __init__(self, link: Link, as_json: bool, streams: Streams) -> None:
        self._link, self._as_json, self._streams = link, as_json, streams
        self._incoming = link.socket.makefile("rb")

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._order, method)

    def _order(self, method: str, *arguments: Any) -> None:
        with suppress(EOFError, ConnectionError):
            self._link.socket.sendall(frame(Order(method, codec.pack(arguments), self._as_json, self._streams)))
            while (printed := receive(self._incoming, Printed)).descriptor:
                write(printed.descriptor, printed.content)
            if printed.content:
                raise ExplorerError(printed.content.decode())
            return
        raise ExplorerError("The server ended before it had answered. Run the command again.")
