"""The entry point of `bwhy`."""

import gc
import os


def main() -> None:
    # pydantic would search every installed package for plugins, which is slow on NFS.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports make only objects that live for ever. Keeping the garbage collector off them,
    # now and at exit, saves a tenth of the start-up time.
    gc.disable()
    from bwhy_agent.cli import load_command_line

    run_command_line = load_command_line()
    gc.freeze()
    # A sweep builds a million objects with no cycles, and the default would scan them often.
    gc.set_threshold(100_000)
    gc.enable()
    try:
        run_command_line()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
