"""Logs as one JSON object a line."""

import logging

from pythonjsonlogger.json import JsonFormatter


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            timestamp="time",
        )
    )
    logging.basicConfig(level=level.upper(), handlers=[handler])
    # It would log "Handler succeeded" for each event of each pod.
    logging.getLogger("kopf.objects").setLevel(logging.WARNING)
