"""A command for a model that is being served. The server runs it and draws it, and the client only prints."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from msgspec import Struct

from explorer.cli.output import Output
from explorer.cli.settings_file import preferences
from explorer.cli.streams import Streams, Write, own_streams
from explorer.errors import ExplorerError, Fatal
from explorer.records import codec
from explorer.records.formats import Format
from explorer.records.inputs import ModelSpec
from explorer.service.attaching import attach
from explorer.service.link import Link
from explorer.service.protocol import Printed, frame, receive

if TYPE_CHECKING:
    from explorer.cli.printing import Printer


class Order(Struct, frozen=True):
    method: str
    """The Printer's."""
    arguments: bytes
    format: Format | None
    streams: Streams


def printer_for(spec: ModelSpec, format: Format | None, write: Write, may_attach: bool = True) -> "Printer":
    streams = own_streams(preferences().theme)
    output = Output(format, streams, write)
    found = attach(spec, is_command=True) if may_attach else ""
    if remark := found.remark if isinstance(found, Link) else found:
        output.say(remark)
    if isinstance(found, Link):
        return cast("Printer", _Remote(found, format, streams, write))
    from explorer.cli.printing import Printer
    from explorer.cli.sources import Files

    return Printer(Files(spec, output.progress), output)


class _Remote:
    """Stands in for a Printer."""

    def __init__(self, link: Link, format: Format | None, streams: Streams, write: Write) -> None:
        self._link, self._format, self._streams, self._write = link, format, streams, write
        self._incoming = link.socket.makefile("rb")

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._order, method)

    def _order(self, method: str, *arguments: Any) -> None:
        with suppress(EOFError, ConnectionError):
            self._link.socket.sendall(frame(Order(method, codec.pack(arguments), self._format, self._streams)))
            while (printed := receive(self._incoming, Printed)).descriptor:
                self._write(printed.descriptor, printed.content)
            if printed.content:
                raise (Fatal if printed.is_fatal else ExplorerError)(printed.content.decode())
            return
        raise Fatal("The server ended before it had answered. Run the command again.")
