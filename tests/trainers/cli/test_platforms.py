"""What differs between Windows, macOS and Linux: consoles, shells, code pages and open files."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring_mock.player.launcher import write_build
from tests.support.commands import Trainer, is_running, quick, send_console_event, sparring
from tests.support.wire import PATIENCE, wait_until

ENDLESS = quick(max_steps=1e9)
CHECKPOINT = Path("results/ppo/Reach/checkpoint.safetensors")
SPARRING = [sys.executable, "-m", "sparring"]


def saved_step():
    return read_checkpoint(CHECKPOINT).header.step


@pytest.mark.slow
def test_a_run_trains_stops_resumes_and_exports_in_a_folder_with_spaces_and_accents(tmp_path, monkeypatch):
    folder = tmp_path / "José María" / "Мои игры [2]"
    flags = "--env", write_build(folder / "Mon jeu é", "reach", []), "--base-port=0"
    monkeypatch.chdir(folder)
    with Trainer(*flags, *ENDLESS, "--results-dir", folder / "results") as trainer:
        trainer.wait_for("step 2,000")
        players = trainer.descendants()
        stopped = trainer.finish(signal.SIGINT).json["behaviors"]["Reach"]
    wait_until(lambda: not any(map(is_running, players)))
    assert saved_step() == stopped["steps"] >= 2000 and Path(stopped["model"]).is_file()

    resumed = sparring("learn", *flags, "--resume", "--json", *quick(max_steps=stopped["steps"] + 1000))
    assert resumed.json["finished"] and f"from step {stopped['steps']:,}" in resumed.err
    model = folder / "modèle final.onnx"
    assert sparring("export", folder / CHECKPOINT, "-o", model).code == 0
    assert model.read_bytes() == Path(stopped["model"]).read_bytes()
    onnx.checker.check_model(onnx.load(model))
    assert sparring("eval", model, "--mock=reach", "--episodes=3", "--json").json["episodes"] == 3
    assert sparring("report", folder / "results" / "*", "-o", "résumé.html", "--json").json["runs"] == ["ppo"]


@pytest.mark.windows
def test_closing_the_console_saves_before_windows_ends_the_process(tmp_path):
    with Trainer("--env", write_build(tmp_path, "reach", []), "--base-port=0", *ENDLESS) as trainer:
        trainer.wait_for("step 2,000")
        players = trainer.descendants()
        send_console_event(trainer.process, 2)  # CTRL_CLOSE_EVENT
        trainer.process.kill()  # as Windows does once the handlers have returned
    assert saved_step() >= 2000
    wait_until(lambda: not any(map(is_running, players)))


@pytest.mark.posix
@pytest.mark.slow
def test_closing_the_terminal_saves_and_exits_with_0():
    window, terminal = os.openpty()
    with subprocess.Popen(
        [*SPARRING, "learn", "--mock=reach", *ENDLESS],
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "PYTHONUNBUFFERED": ""},
    ) as trainer:
        try:
            os.close(terminal)
            shown = b""
            while not re.search(rb",\d{3}/1,000", shown):  # the live table, with 1,000 steps or more
                shown += os.read(window, 4096)
            os.close(window)
            trainer.send_signal(signal.SIGHUP)
            assert trainer.wait(PATIENCE) == 0
        finally:
            trainer.kill()
    assert saved_step() >= 1000


@pytest.mark.slow
def test_output_that_nobody_reads_leaves_the_exit_code_as_it_is():
    reader, writer = os.pipe()
    os.close(reader)
    try:
        command = [*SPARRING, "check", "hummingbird", "--mock=reach", "--steps=1"]
        environment = {**os.environ, "PYTHONUNBUFFERED": ""}
        assert subprocess.call(command, stdout=writer, stderr=writer, env=environment) == 1
        assert (
            subprocess.call(
                [*SPARRING, "config", "--mock=xor"], stdout=writer, stderr=writer, env=environment
            )
            == 0
        )
    finally:
        os.close(writer)


@pytest.mark.slow
def test_a_printed_config_can_be_saved_and_read_again_whatever_its_letters():
    Path("a.yaml").write_text("behaviors: {Птица é: {max_steps: 7}}", "utf-8")
    Path("b.yaml").write_bytes(subprocess.check_output([*SPARRING, "config", "a.yaml"]))
    assert sparring("config", "b.yaml", "--json").json["behaviors"]["Птица é"]["max_steps"] == 7


def test_report_expands_the_wildcards_that_a_windows_shell_passes_on():
    for name in ("a[1]", "a[2]", "b"):
        sparring("learn", "--mock=xor", f"--run-id={name}", *quick(max_steps=10))
    Path("results/a.html").touch()

    def runs(*patterns):
        return sparring("report", *patterns, "-o", "r.html", "--json").json["runs"]

    assert runs(Path("results/*")) == ["a[1]", "a[2]", "b"]
    assert runs(Path("results/a[?]").absolute()) == runs("a*") == ["a[1]", "a[2]"]
    assert "No folder matches c*" in sparring("report", "c*", "-o", "r.html").refusal


def test_listen_is_for_the_editor_alone():
    assert "does not apply to --mock xor" in sparring("learn", "--mock=xor", "--listen=127.0.0.2").refusal
    assert "IPv4 address" in sparring("check", "--listen=my-laptop").refusal
