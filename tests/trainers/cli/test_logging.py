"""Each line is printed once, also after a game's library has set up the root logger, as dm_control does."""

import contextlib
import io
import logging
from pathlib import Path

import pytest

from sparring import api
from sparring_bridge.compat import logging_util
from sparring_mock.registry import find_game
from tests.support.commands import sets, sparring

GAME = f"{__name__}:SetsUpLogging"
LINE = "Training 'Cliff'"
SMALL = {"trainer_type": "q_table", "max_steps": 200, "summary_freq": 100}


class SetsUpLogging(find_game("cliff")):
    def __init__(self, options, seed):
        logging.basicConfig(level=logging.INFO, force=True)
        super().__init__(options, seed)


@pytest.fixture(autouse=True)
def own_root_logger(monkeypatch):
    """Each test also empties it itself, since pytest adds its handlers only after the fixtures."""
    level = logging.root.level
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    logging.root.setLevel(level)


def test_on_the_command_line():
    logging.root.handlers = []
    said = sparring("learn", "--mock", GAME, *sets(**SMALL)).err
    assert said.count(LINE) == 1 and "INFO" not in said
    assert logging.getLogger("sparring").propagate


def test_in_python(capsys):
    logging.root.handlers = []
    api.train(mock=GAME, **SMALL)
    assert capsys.readouterr().err.count(LINE) == 1


def test_with_the_loggers_of_mlagents_envs(monkeypatch):
    logging.root.handlers = []
    monkeypatch.setattr(logging_util, "_loggers", set())
    monkeypatch.setattr(logging_util._handler, "stream", terminal := io.StringIO())
    log = logging_util.get_logger(__name__)
    logging.basicConfig(filename="log.txt", encoding="utf-8")
    with contextlib.closing(logging.root.handlers[0]):
        log.warning("first")
    logging.basicConfig(stream=terminal, force=True)
    log.warning("second")
    assert terminal.getvalue().count("first") == terminal.getvalue().count("second") == 1
    assert "first" in Path("log.txt").read_text("utf-8")
