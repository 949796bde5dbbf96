"""Entry point of the `explorer` command."""

import gc
import os
import sys

from explorer import scratch
from explorer.redaction import keep_process_private


def main() -> None:
    # Start-up is mostly imports, which make no garbage. Collecting resumes once they are done.
    gc.disable()
    keep_process_private()
    from explorer.cli.program import run

    status = run(sys.argv[1:])
    scratch.remove_all()
    # Tearing torch down object by object takes longer than most commands' own work.
    os._exit(status)


if __name__ == "__main__":
    main()
