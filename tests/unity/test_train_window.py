"""The Train window's own code, on stand-ins for the editor, with the real trainer and the mock player."""

import contextlib
import json
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.commands import is_running
from tests.support.wire import Play, free_port, wait_until
from tests.unity.csharp import WINDOW

CONFIG = "default_settings: {trainer_type: auto, summary_freq: 500}"
RUN = "my 'run' ö 跑 & $x"


class Window:
    def __init__(self, answer, shown, folder):
        self._answer, self.shown, self.folder = answer, shown, folder

    def look(self, **asked):
        self.shown = self._answer(asked)
        return self.shown["drawn"]

    def lines(self, start):
        return [line for line in self.look() if line.startswith(start)]

    def wait_for(self, start):
        with contextlib.suppress(AssertionError):  # the one below shows what was drawn
            wait_until(lambda: self.lines(start))
        assert self.lines(start), self.shown
        return self.lines(start)

    def press(self, label, **asked):
        self.wait_for(f"[{label}]")
        return self.look(press=label, **asked)

    def choose(self, python):
        self.press("Choose a Python...", fill={"A Python that has Sparring": str(python)})

    def play(self, port):
        wait_until(lambda: self.look() and self.shown["playing"])
        return Play(port)

    @property
    def status(self):
        return json.loads((self.folder / "Library/Sparring/status.json").read_bytes())


@pytest.fixture
def opened(project, tmp_path):
    """Open the editor on a project. The package is a copy, so that no Python beside it is found."""
    folder, package = tmp_path / "My Game's 游戏", tmp_path / "a repository" / "unity_window"
    (folder / "Assets").mkdir(parents=True)
    shutil.copytree(WINDOW / "Install~", package / "Install~")

    @contextlib.contextmanager
    def editor(agents=("Reach", "Reach", "Other"), path=""):
        with project.talk("Window", folder, package=str(package), agents=agents, path=path) as talk:
            yield Window(*talk, folder)

    return editor


def make_ready(window):
    """Stand for an earlier Look Again, which takes a second."""
    (window.folder / "Library/Sparring/python.json").write_text(json.dumps(sys.executable), "utf-8")
    window.look(reload=True)


def test_the_scene_is_checked_and_each_mend_is_one_undo(opened):
    with opened(agents=["A", "A"]) as window:
        make_ready(window)
        assert len(window.lines("Warning")) == 4
        assert window.lines("Warning: Each of 2 agents of 'A' will not train")
        mends = "Turn On", "Set to Default", "Add Decision Requester", "Set Max Step to 5000"
        for done, label in enumerate(mends, 1):
            window.press(label)
            assert len(window.lines("Warning")) == 4 - done
        window.look(undo=True)
        (left,) = window.lines("Warning")
        assert "Each of 2 agents of 'A' has Max Step 0" in left


def test_from_finding_sparring_through_train_reload_stop_and_resume_to_a_model_on_the_agents(opened):
    port = free_port()
    with opened() as window:
        window.wait_for("Info: Sparring is not installed in this project yet.")
        window.choose(sys.executable)
        window.wait_for("[Train]")
        (window.folder / "my config ü.yaml").write_text(CONFIG, "utf-8")
        fields = {"Run name": f" {RUN} ", "Port": str(port), "Config (optional)": '"my config ü.yaml"'}
        window.press("Train", fill=fields)
        window.look(reload=True)
        player = window.play(port)
        window.look(reload=True)
        window.wait_for("A curve of")
        wait_until(lambda: window.status["behaviors"][0]["verdict"]["learned"])
        window.press("Stop")
        window.wait_for("Stopped, and saved.")
        player.join()
        assert not window.shown["playing"]
        (first,) = window.status["behaviors"]

        window.press("Resume")
        window.play(port)
        window.wait_for("Training.")
        wait_until(lambda: [each for each in window.status["behaviors"] if each["steps"] > first["steps"]])
        window.press("Stop")
        window.wait_for("Stopped, and saved.")
        assert window.status["behaviors"][0]["curve"][0][0] < first["steps"]  # the curve goes on
        opened_report = window.press("Open Report")[-1].removeprefix("Opened ")
        assert Path(opened_report).is_relative_to(window.folder.resolve() / "results" / RUN)

        window.press("Put the Model on the Agents")
        asset = f"Assets/Models/{RUN}/Reach.onnx"
        assert window.lines(f"Info: {asset} is now the model of all 2 agents")
        assert window.shown["models"] == [asset, asset, None]
        window.look(undo=True)
        assert window.shown["models"] == [None] * 3


def test_closing_the_editor_saves_and_a_crash_is_one_message_and_no_run_is_replaced(opened):
    port = free_port()
    with opened() as window:
        make_ready(window)
        window.press("Train", fill={"Port": str(port)})
        window.play(port)
        window.wait_for("Training.")
        trainer = psutil.Process(window.status["pid"])
    wait_until(lambda: not is_running(trainer))
    assert (window.folder / "results/run/Reach.onnx").is_file()

    with opened() as window:
        window.wait_for("Stopped, and saved.")
        window.press("Train")
        wait_until(lambda: window.look() and window.shown["playing"])
        assert window.lines("Run name") == ["Run name: run-2"]
        psutil.Process(window.status["pid"]).kill()
        (message,) = window.wait_for("Error")
        assert "ended unexpectedly" in message and not window.shown["playing"]


def test_a_port_that_is_taken_is_one_message(opened):
    with opened() as window, socket.create_server(("127.0.0.1", 0)) as taken:
        make_ready(window)
        port = taken.getsockname()[1]
        window.press("Train", fill={"Port": str(port)})
        (message,) = window.wait_for("Error")
        assert str(port) in message and "Traceback" not in message and not window.shown["playing"]


def test_a_trainer_that_has_gone_missing_is_one_message(opened, tmp_path):
    python = tmp_path / "python.exe"
    python.touch()
    with opened() as window:
        (window.folder / "Library/Sparring/python.json").write_text(json.dumps(str(python)), "utf-8")
        window.look(reload=True)
        python.unlink()
        window.press("Train")
        (message,) = window.lines("Error")
        assert message.startswith("Error: The trainer is missing") and window.lines("[Look Again]")


BACKEND = """
import zipfile

def build_wheel(folder, *_, **__):
    name, about = "sparring-0.3.0-py3-none-any.whl", "sparring-0.3.0.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("sparring/__main__.py", "print('sparring 0.3.0')")
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\\nName: sparring\\nVersion: 0.3.0\\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{about}/RECORD", "")
    return name
"""


def test_install_tells_of_a_failure_and_survives_a_reload(opened, tmp_path):
    """The real venv and pip install a stand-in that needs no download."""
    repository = tmp_path / "a repository"
    (repository / "trainers/sparring").mkdir(parents=True)
    with opened(path=str(Path(sys._base_executable).resolve().parent)) as window:
        window.press("Install Sparring")
        assert "install.log" in window.wait_for("Info: Sparring could not be installed.")[0]

        (repository / "backend.py").write_text(BACKEND, "utf-8")
        (repository / "pyproject.toml").write_text(
            '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]', "utf-8"
        )
        window.press("Install Sparring")
        window.wait_for("Progress: Making a Python environment")
        window.look(reload=True)
        window.wait_for("[Train]")
        assert window.lines(str(window.folder.resolve() / "Library/Sparring" / "env"))


@pytest.mark.parametrize(
    ("given", "source"),
    [
        ("https://example.org/a/b.git?path=unity_window#v1", "git+https://example.org/a/b.git@abc"),
        ("git@example.org:a/b.git?path=unity_window", "git+ssh://git@example.org/a/b.git@abc"),
    ],
)
def test_a_package_from_git_installs_the_same_commit(project, tmp_path, given, source):
    assert (
        project.ask("Source", package=str(tmp_path), id=f"com.sparring.train@{given}", commit="abc") == source
    )
