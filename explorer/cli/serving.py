"""What `explorer serve` prints."""

import os
import sys
from contextlib import suppress

from explorer import scratch
from explorer.cli.output import Output
from explorer.drawing import text
from explorer.models.checkpoint.anchoring import anchored
from explorer.records.inputs import ModelSpec
from explorer.records.model import ModelInfo
from explorer.records.status import Failure, Progress
from explorer.service import address, process_setup
from explorer.service.protocol import News
from explorer.service.server import Server


def serve(given: ModelSpec, idle_minutes: float | None) -> None:
    output, spec, place = Output(), anchored(given), ""
    has_served = False
    until = f"after {idle_minutes:g} min without a client or " if idle_minutes else ""

    def tell(news: News) -> None:
        nonlocal place, has_served
        match news:
            case ModelInfo():
                place = f"{news.device} {news.dtype}"
            case Progress(stage="ready"):
                has_served = True
                output.say(f"Serving {given.name} ({place}) at {address.socket_for(spec)}.")
                output.say(f"It is ready for your apps and commands, and ends {until}on Ctrl+C.")
            case Failure() if has_served:  # the first ends the command instead
                output.say(news.message)
            case Progress():
                output.progress(news)

    try:
        process_setup.settle_in(in_one_arena=True)
        (server := Server(spec, tell)).run(idle_minutes and idle_minutes * 60)
        if server.must_restart:
            output.say("The GPU failed, and only a new process can use it again. Restarting.")
            scratch.remove_all()
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        output.say(f"No client for {text.duration((idle_minutes or 0) * 60)}, so the server has ended.")
    except process_setup.Terminated:
        with suppress(OSError):  # the terminal may be gone
            output.say("The server has ended.")
