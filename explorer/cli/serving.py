"""What `explorer serve` prints, and how it runs other commands' orders."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, get_type_hints

from explorer import scratch
from explorer.cli.orders import Order
from explorer.cli.output import Output
from explorer.cli.printing import Printer
from explorer.cli.sources import Held
from explorer.drawing import text
from explorer.drawing.plotting import import_plotext
from explorer.errors import Abandoned, ExplorerError, Fatal, message_of
from explorer.models.checkpoint.anchoring import anchored
from explorer.records import codec
from explorer.records.inputs import ModelSpec
from explorer.records.model import ModelInfo
from explorer.records.status import Failure, Progress
from explorer.runtime.jobs import between_steps
from explorer.service import address, process_setup
from explorer.service.channel import Channel
from explorer.service.host import Host
from explorer.service.protocol import News, Printed
from explorer.service.server import Server


def serve(given: ModelSpec, idle_minutes: float | None) -> None:
    output, spec, place = Output(), anchored(given), ""
    has_served = False
    until = f"after {idle_minutes:g} min without a client" if idle_minutes else ""

    def tell(news: News) -> None:
        nonlocal place, has_served
        match news:
            case ModelInfo():
                place = f"{news.device} {news.dtype}"
            case Progress(stage="ready"):
                has_served = True
                output.say(f"Serving {given.name} ({place}) at {address.socket_for(spec)}.")
                output.say(f"It is ready for your apps and commands, and ends {until}{' or ' * bool(until)}on Ctrl+C.")
            case Failure() if has_served:  # the first ends the command instead
                output.say(news.message)
            case Progress():
                output.progress(news)

    try:
        import_plotext()
        process_setup.settle_in(in_one_arena=True)
        (server := Server(spec, _carry_out, tell)).run(idle_minutes and idle_minutes * 60)
        if server.must_restart:
            output.say("The GPU failed, and only a new process can use it again. Restarting.")
            scratch.remove_all()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        output.say(f"No client for {text.duration((idle_minutes or 0) * 60)}, so the server has ended.")
    except process_setup.Terminated:
        with suppress(OSError):  # the terminal may be gone
            output.say("The server has ended.")


def _carry_out(host: Host, channel: Channel, folder: Path) -> None:
    orders: SimpleQueue[Order | None] = SimpleQueue()

    def listen() -> None:
        """On a thread of its own, it notices a Ctrl+C while the model runs."""
        for order in channel.messages(Order):
            orders.put(order)
        orders.put(None)

    threading.Thread(target=listen, daemon=True).start()
    errand = None
    for order in iter(orders.get, None):
        problem, is_fatal = "", False
        try:
            errand = errand or _Errand(host, channel, order, folder)
            errand.run(order)
        except Abandoned:
            pass
        except Exception as error:
            host.check_device(error)
            problem, is_fatal = message_of(error), isinstance(error, Fatal)
        with host.turn:
            host.tidy()
        if problem and host.is_device_lost and host.failure:
            problem, is_fatal = f"{host.failure.message} Run the command again.", True
        channel.send(Printed(0, problem.encode(errors="replace"), is_fatal))


class _Errand:
    """One command. With --each-line, it has an order for each."""

    def __init__(self, host: Host, channel: Channel, first: Order, folder: Path) -> None:
        self._host, self._channel = host, channel
        self._output = Output(first.format, first.streams, self._write)
        self._wait_for_model()
        self._printer = Printer(Held(host.model, folder, self._output.progress, self._is_wanted), self._output)

    def run(self, order: Order) -> None:
        method = getattr(self._printer, order.method)
        kinds: Any = tuple(kind for name, kind in get_type_hints(method).items() if name != "return")
        between_steps.set(self._pause)
        with self._host.turn:
            method(*codec.unpack(order.arguments, tuple[kinds]))

    def _wait_for_model(self) -> None:
        def tell(news: News) -> None:
            if isinstance(news, Progress) and news.stage != "ready":
                with suppress(Abandoned):
                    self._output.progress(news)

        with self._host.telling(tell):
            self._host.settled.wait()
        if failure := self._host.failure:
            raise ExplorerError(failure.message)

    def _is_wanted(self) -> bool:
        return not self._channel.closed.is_set()

    def _pause(self) -> None:
        if not self._is_wanted():
            raise Abandoned
        self._host.turn.let_others_in()

    def _write(self, descriptor: int, content: bytes) -> None:
        if not self._is_wanted():
            raise Abandoned
        if content:
            self._channel.send(Printed(descriptor, content))
