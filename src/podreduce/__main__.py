"""The entry point of the command."""

import gc
import os
import sys
from contextlib import nullcontext

from podreduce.client.local.launching import starting_early


def main() -> None:
    if sys.argv[1:2] == ["debug"] and os.environ.get("PYTHONHASHSEED") != "0":
        # The replayed task must hash as it did, and a running interpreter cannot be reseeded.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    with starting_early(" ".join(sys.argv)) if sys.argv[1:2] == ["run"] else nullcontext():
        # What imports make lasts to the end, so searching it for garbage only slows the start.
        gc.disable()
        from podreduce import cli

        app = cli.app_for(sys.argv[1:])
        gc.freeze()
        gc.enable()
        cli.main(app)


if __name__ == "__main__":
    main()
