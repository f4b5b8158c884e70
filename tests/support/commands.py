"""Running the command line: in this process, which is quick, or as a real one, for signals."""

import contextlib
import ctypes
import io
import json
import os
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace
from typing import NamedTuple

import psutil

from sparring.cli import main
from tests.support.data import ROOT
from tests.support.wire import PATIENCE, wait_until

FAULTY = "tests.support.games:Faulty"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        assert self.code != 0 and "Traceback" not in self.err and not self.out, self
        return self.err


def sparring(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def sets(**settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def quick(**changes):
    """Settings under which any probe game has several updates within a second."""
    small = {
        "trainer_type": "ppo",
        "max_steps": 3000,
        "buffer_size": 512,
        "batch_size": 128,
        "hidden_units": 16,
        "summary_freq": 1000,
    }
    return sets(**{**small, "time_horizon": 16, "normalize": "true", **changes})


def start_runs_in_process(monkeypatch):
    """Train each seed and trial here, and not in a process of its own. Return the arguments of each.

    A seed in the list's `faults` gets those flags too.
    """

    class Started(list):
        faults = {}  # noqa: RUF012

    class InProcess:
        pid = 4194305  # no process has this id

        def __init__(self, command, stdout, stderr, **_):
            words = [word for word in command[3:] if not word.startswith(("--parent", "--stop-file"))]
            lines.append(words)
            seed = int(next(word for word in words if word.startswith("--seed=")).partition("=")[2])
            self.returncode, out, err = sparring(*words, *lines.faults.get(seed, ()))
            stdout.write(out.encode())
            stderr.write(err.encode())

        def wait(self, seconds=None):
            pass

        kill = wait

    lines = Started()
    monkeypatch.setattr(
        "sparring.sweep.process.subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": InProcess})
    )
    monkeypatch.setattr("sparring.sweep.seeds._POLL_SECONDS", 0)
    return lines


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def send_console_event(process, event):
    """Run a process's console handlers in a new thread of it, as Windows does. Return when they have.

    Windows' own call for this would reach every process of the console, the tests among them.
    """
    if sys.prefix != sys.base_prefix:  # a virtual environment's python.exe only launches the real one
        process = next(each for each in psutil.Process(process.pid).children() if "python" in each.name())
    kernel32 = ctypes.WinDLL("kernel32")
    handle = kernel32.OpenProcess(0x1FFFFF, False, process.pid)  # PROCESS_ALL_ACCESS
    thread = kernel32.CreateRemoteThread(handle, None, 0, kernel32.CtrlRoutine, event, 0, None)
    assert thread and kernel32.WaitForSingleObject(thread, PATIENCE * 1000) == 0


class Trainer(contextlib.AbstractContextManager):
    """`sparring learn`, as a process of its own."""

    def __init__(self, *arguments, program=("-m", "sparring", "learn")):
        self.process = subprocess.Popen(
            [sys.executable, *program, "--json", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "PYTHONPATH": str(ROOT)},
        )
        self._lines = []
        self._reader = threading.Thread(target=lambda: [self._lines.append(x) for x in self.process.stderr])
        self._reader.start()

    @property
    def said(self):
        return "".join(self._lines)

    def wait_for(self, words, times=1):
        with contextlib.suppress(AssertionError):  # the one below shows what was said
            wait_until(lambda: self.said.count(words) >= times or not self._reader.is_alive())
        assert self.said.count(words) >= times, self.said

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def finish(self, stop=None):
        """Send the signal `stop`, and wait. On Windows, SIGINT is Ctrl-C and any other is Ctrl-Break."""
        if stop and sys.platform == "win32":
            send_console_event(self.process, int(stop != signal.SIGINT))
        elif stop:
            self.process.send_signal(stop)
        self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        return Outcome(self.process.returncode, self.process.stdout.read(), self.said)

    def __exit__(self, *error):
        self.process.kill()
        self._reader.join(PATIENCE)
        self.process.__exit__(*error)
