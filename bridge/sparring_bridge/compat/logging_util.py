"""The loggers of `mlagents_envs`. Their level is also that of the bridge's own messages."""

from __future__ import annotations

import logging
import sys
from logging import CRITICAL, DEBUG, ERROR, FATAL, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "FATAL", "INFO", "NOTSET", "WARNING", "get_logger", "set_log_level"]


def _root_does_not_print(record: logging.LogRecord) -> bool:
    """Once anything has called `logging.basicConfig`, the root logger prints each line already."""
    printers = [each for each in logging.root.handlers if type(each) is logging.StreamHandler]
    return all(record.levelno < each.level for each in printers)


_handler = logging.StreamHandler(sys.stdout)
_handler.setFormatter(logging.Formatter("[%(levelname)s] %(message)s"))
_handler.addFilter(_root_does_not_print)
_loggers: set[logging.Logger] = set()


def get_logger(name: str) -> logging.Logger:
    """Return a logger that prints to standard output, and follows `set_log_level`."""
    logger = logging.getLogger(name)
    logger.addHandler(_handler)
    if _handler.level:
        logger.setLevel(_handler.level)
    _loggers.add(logger)
    return logger


def set_log_level(log_level: int) -> None:
    """Set the level of the bridge, and of every logger from `get_logger`, now or later."""
    _handler.setLevel(log_level)
    for logger in {get_logger("sparring_bridge"), *_loggers}:
        logger.setLevel(log_level)
