"""The log of what bwhy itself does, which is silent unless `log_level` is set."""

import logging


def start_logging(level: str | None) -> None:
    if level is None:
        return
    from rich.console import Console
    from rich.logging import RichHandler

    # Only our own: the libraries' would show the webhook's URL, which is a secret.
    ours = logging.getLogger("bwhy_tools")
    ours.handlers = [RichHandler(console=Console(stderr=True), show_path=False)]
    ours.setLevel(level.upper())
    ours.propagate = False
