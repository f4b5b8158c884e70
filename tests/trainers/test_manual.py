"""The manual's commands, programs, configs and links."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from sparring.cli import COMMANDS, command_module
from tests.support.commands import Trainer, quick, sparring
from tests.support.data import ROOT, real
from tests.support.hub import hub as hub
from tests.support.players import as_csv, seconds, shaking, write_clips

PAGES = {path.stem: path for path in [*sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("*.md"))]}
PAGES["contents"] = ROOT / "docs/README.md"
SHORT = "--set=max_steps=3000"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = re.findall(
        r"^ +(?:sparring|python bootstrap.py(?! test)) (.*)", PAGES[page].read_text("utf-8"), re.M
    )
    return [shlex.split(line, comments=True) for line in lines]


def needs_more_than_this_machine(words):
    waits_for_play = words[0] in ("learn", "check") and not {"--mock", "--gym", "trainer_type=offline"} & set(
        words
    )
    waits_for_trainer = words[0] == "mock" and "--write-build" not in words
    return (
        waits_for_play
        or waits_for_trainer
        or bool({"CMU_CLIPS", "MODEL"} & set(words))
        or "--ray auto" in " ".join(words)
    )


def runnable_commands(page):
    return [words for words in commands(page) if not needs_more_than_this_machine(words)]


@pytest.mark.parametrize("page", PAGES)
def test_its_flags_exist_its_configs_load_and_its_links_lead_somewhere(page, monkeypatch):
    for config in blocks(page, "yaml"):
        Path("c.yaml").write_text(config, "utf-8")
        assert sparring("config", "c.yaml").code == 0
    for name, *words in (words for words in commands(page) if words[0] != "mock"):
        assert name in COMMANDS
        monkeypatch.setattr(command_module(name), "run", lambda args: sys.exit("parsed"))
        assert sparring(name, *(words[:-2] if ">" in words else words)).code == "parsed"
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
        assert target.exists()
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-").lower() for t in titles]


@pytest.mark.parametrize("page", ["python", "mlagents-envs", "imitation", "learners", "CONTRIBUTING"])
def test_its_programs_run(page):
    assert blocks(page, "python")
    for program in blocks(page, "python"):
        exec(program, {})


def bring_what_the_reader_would_have(page, monkeypatch):
    if page == "own-game":
        for name in "catch.py", "coins.py":
            shutil.copy(ROOT / "examples" / name, ".")
    elif page == "learners":
        for name in "NeuralNetwork.txt", "patterns.csv":
            shutil.copy(real(f"gravity-run/{name}"), ".")
    elif page == "arousal":
        Path("play.csv").write_text(as_csv(shaking(seconds(3, 90))), "utf-8")
        write_clips(Path("my_clips"))
    elif page == "settings":
        Path("config.yaml").write_text(blocks(page, "yaml")[-1], "utf-8")
    elif page == "models":
        assert sparring("learn", "--mock=hummingbird", "--run-id=bird", *quick()).code == 0
    elif page == "training":
        for run, game in ("x", "hummingbird"), ("y", "snake"):
            assert sparring("learn", f"--mock={game}", f"--run-id={run}", *quick()).code == 0


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if runnable_commands(page)])
@pytest.mark.usefixtures("hub")  # so that no page's commands can reach the real one
def test_its_commands_run_with_fewer_steps(page, monkeypatch):
    bring_what_the_reader_would_have(page, monkeypatch)
    for words in runnable_commands(page):
        if "local" in words:  # as a process of its own, so that Ray leaves nothing in this one
            with Trainer(*words[1:], SHORT) as trainer:
                assert trainer.finish().code == 0
            continue
        shorter = {
            "learn": [
                "--force",
                *[SHORT] * ("trainer_type=offline" not in words),
                *["--seeds=2"] * ("--seeds" in words),
            ],
            "sweep": ["--trials=2", SHORT, "--set=summary_freq=1500"],
            "watch": ["--seconds=1"],
            "eval": ["--episodes=2"],
            "check": ["--steps=100"],
        }
        outcome = sparring(*(words[:-2] if ">" in words else words), *shorter.get(words[0], []))
        assert outcome.code == 0, (words, outcome.err)
