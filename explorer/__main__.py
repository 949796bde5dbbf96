"""Entry point of the `explorer` command."""

import gc
import os
import sys


def main() -> None:
    # Start-up is mostly imports, which make no garbage. Collecting resumes once they are done.
    gc.disable()
    from explorer.cli.commands import run

    status = run(sys.argv[1:])
    # Tearing torch down object by object takes longer than most commands' own work.
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
