"""Writes the log as one JSON object on each line. A workload is never logged, since it may hold secrets."""

import json
import logging
import platform
from collections.abc import Mapping
from datetime import UTC, datetime

from webhook import __version__

log = logging.getLogger(__name__)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)  # It escapes all but ASCII, so no name can steer a terminal.


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)


def log_start(command: str, flags: Mapping[str, object], **settings: object) -> None:
    """Logs what someone who reads a bug report asks first: which version this is, and how it was set up."""
    given = {name.replace("_", "-"): value for name, value in flags.items() if not callable(value)}
    fields = {"version": __version__, "python": platform.python_version(), "flags": given, **settings}
    log.info("gangkeeper %s is starting", command, extra={"fields": fields})


def log_ready(**fields: object) -> None:
    log.info("ready", extra={"fields": fields})
