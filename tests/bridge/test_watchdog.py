"""A player, and all that it started, ends with the trainer."""

import sys

import psutil
import pytest

from sparring_bridge.unity.process import PlayerProcess
from tests.support.commands import is_running
from tests.support.wire import wait_until

HUNG_WITH_A_CHILD = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
with open(sys.argv[1], "w") as log:
    print(os.getppid(), os.getpid(), child.pid, file=log)
time.sleep(600)
"""


@pytest.fixture
def hung_player(tmp_path):
    log = tmp_path / "Player.log"
    player = PlayerProcess([sys.executable, "-c", HUNG_WITH_A_CHILD, str(log)], log)
    wait_until(lambda: log.exists() and log.read_bytes().endswith(b"\n"))
    yield player, [psutil.Process(int(pid)) for pid in log.read_bytes().split()]
    player.end(0)


def test_a_hung_player_is_ended_with_its_children(hung_player):
    player, processes = hung_player
    player.end(0)
    wait_until(lambda: not any(map(is_running, processes)))


@pytest.mark.windows
def test_the_player_ends_even_if_its_watchdog_is_killed(hung_player):
    _, (watchdog, *others) = hung_player
    watchdog.kill()
    wait_until(lambda: not any(map(is_running, others)))
