"""`push-to-hf` and `load-from-hf`, through the real client library, against a stand-in hub on loopback."""

import getpass
import json
import os
import shlex
import shutil
import socket
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import yaml
from PIL import Image
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.format import read_checkpoint
from sparring.checkpoints.record import RunRecord
from sparring.hub.records import portable_behavior, portable_record
from sparring.report.history import read_history
from sparring.run.summary import RETURN
from tests.support.commands import contents, quick, sets, sparring
from tests.support.data import ROOT, real
from tests.support.hub import hub as hub

REPO = "alice/ppo-Reach"
SECRET = "jane-doe"  # stands for a user's or a host's name


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run that began from another's checkpoint and learns from a recording, both given by full paths."""
    folder = tmp_path_factory.mktemp(SECRET)
    demo, place = folder / "expert.demo", ("--mock=reach", "--option=agents=8", f"--results-dir={folder}")
    assert sparring("record", "random", "--mock=reach", "--episodes=5", "-o", demo).code == 0
    assert sparring("learn", *place, "--run-id=first", "--seed=1", *quick(max_steps=200)).code == 0
    paths = sets(
        init_path=folder / "first/Reach/checkpoint.safetensors", **{"behavioral_cloning.demo_path": demo}
    )
    outcome = sparring("learn", *place, "--run-id=run", "--seed=1", "--json", *quick(), *paths)
    return folder / "run", outcome.json["behaviors"]["Reach"]


@pytest.fixture
def run(trained):
    return shutil.copytree(trained[0], Path("results/run"))


def push(*flags, repo=REPO, folder="results/run"):
    return sparring("push-to-hf", f"--repo-id={repo}", f"--local-dir={folder}", "--json", *flags)


def load(*flags, repo=REPO):
    return sparring("load-from-hf", f"--repo-id={repo}", "--json", *flags)


def test_a_pushed_run_has_the_official_layout_and_tags_and_its_return_and_curve(hub, run, trained):
    before = contents(run)
    result = push("--commit-message=First Push", "--run-id=My *run*").json
    assert contents(run) == before and result["url"] == f"{hub.url}/{REPO}"
    repo, steps = hub.repos[REPO], trained[1]["steps"]
    assert repo.messages[-1] == "First Push" and not repo.private
    assert repo.files.keys() >= {
        *("Reach.onnx", "Reach.best.onnx", f"Reach/Reach-{steps}.onnx", "Reach/checkpoint.safetensors"),
        *("configuration.yaml", "config.json", "run_logs/timers.json", "run_logs/training_status.json"),
    }
    assert repo.files["Reach.onnx"] == (run / "Reach.onnx").read_bytes()
    assert json.loads(repo.files["config.json"]) == yaml.safe_load(repo.files["configuration.yaml"])
    metadata, text = repo.card
    tags = ["Reach", "deep-reinforcement-learning", "reinforcement-learning", "ML-Agents-Reach"]
    assert metadata == {"library_name": "ml-agents", "tags": tags}
    assert f"| {trained[1]['recent_return']:.3f} |" in text and r"My \*run\*" in text
    Path("curve.png").write_bytes(repo.files["training_curve.png"])
    with Image.open("curve.png") as picture:
        red, _, blue = np.asarray(picture.convert("RGB"), int).transpose(2, 0, 1)
    assert "(training_curve.png)" in text and (blue - red > 100).any(axis=0).mean() > 0.5  # a line across


def test_the_commands_on_its_card_load_evaluate_and_resume_it(hub, run, trained):
    assert push().code == 0
    lines = [shlex.split(line)[1:] for line in hub.repos[REPO].card[1].splitlines() if line[:4] == "    "]
    loading, evaluating, resuming = lines
    assert "demo_path" in sparring(*loading).err
    loaded = Path("results/ppo-Reach/Reach")
    assert read_history(loaded)[RETURN].values.tolist() == read_history(run / "Reach")[RETURN].values.tolist()
    own, theirs = (
        read_checkpoint(each / "checkpoint.safetensors").arrays for each in (run / "Reach", loaded)
    )
    assert own.keys() == theirs.keys() and all(np.array_equal(own[name], theirs[name]) for name in own)
    flags = "--episodes=8", "--seed=1", "--json"
    original = sparring("eval", run / "Reach.onnx", *evaluating[2:], *flags).json
    assert sparring(*evaluating, *flags).json["mean_return"] == original["mean_return"]
    resumed = sparring(
        *resuming, *sets(max_steps=4200, demo_path=trained[0].parent / "expert.demo"), "--json"
    )
    assert resumed.json["behaviors"]["Reach"]["steps"] >= 4200
    assert read_history(loaded)[RETURN].steps.tolist()[:4] == pytest.approx([1000, 2000, 3000, 4000], abs=99)


def test_an_upload_has_no_logs_paths_or_names(hub, run):
    path = f"C:\\Users\\{SECRET}\\Game"
    for name in "run_logs/Player-0.log", "run_logs/diagnosis.json", "notes.txt", "official/Reach.onnx":
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(path, "utf-8")
    timers = {"total": 5, "metadata": {"command_line_arguments": path}}
    (run / "run_logs/timers.json").write_text(json.dumps(timers), "utf-8")
    record = {"mock": "reach", "options": {"agents": "8", "layout": path}, "ray": f"{SECRET}:6379"}
    (run / "run_logs/run.json").write_text(json.dumps(record), "utf-8")
    configuration = yaml.safe_load((run / "configuration.yaml").read_bytes())
    configuration["env_settings"] |= {"env_path": path, "env_args": ["--user", SECRET]}
    (run / "configuration.yaml").write_text(yaml.safe_dump(configuration), "utf-8")
    model = onnx.load(run / "Reach.onnx")
    model.graph.node[0].doc_string = path
    model.metadata_props.add(key="source", value=path)
    onnx.save(model, run / "Reach.onnx")
    with (run / f"Reach/events.out.tfevents.1700000000.{SECRET}.77.0").open("wb") as file:
        values = [{"tag": "Hyperparameters", "tensor": {"string_val": [path.encode()]}}]
        RecordWriter(file).write(event_pb2.Event(summary={"value": values}).SerializeToString())
    assert SECRET.encode() in (run / "Reach/checkpoint.safetensors").read_bytes()

    result, files = push().json, hub.repos[REPO].files
    assert {"run_logs/Player-0.log", "report.html", "notes.txt"} <= set(result["left_out"])
    assert not files.keys() & result["left_out"]
    for name, data in files.items():
        for secret in SECRET, Path.cwd().name, f"pytest-of-{getpass.getuser()}", f".{os.getpid()}\0":
            assert secret.encode() not in name.encode() + b"\0" + data, name
    assert json.loads(files["run_logs/run.json"])["options"] == {"agents": "8"}
    assert json.loads(files["run_logs/timers.json"]) == {"total": 5}


@pytest.mark.slow
def test_the_home_folder_in_an_unforeseen_place_stops_the_push(hub, run):
    (run / "run_logs/timers.json").write_text(json.dumps({str(Path.home() / "x"): 1}), "utf-8")
    assert "timers.json would show the path of your home folder" in push().refusal and not hub.repos


@pytest.mark.parametrize(
    ("key", "value", "kept"),
    [
        ("demo_path", "C:\\Users\\jane\\Expert.demo", "Expert.demo"),
        ("demo_path", "/home/jane.doe", "left-out"),
        ("demo_path", "~jane", "left-out"),
        ("teacher", "heuristic:snake", "heuristic:snake"),
        ("teacher", "heuristic:module:Class", "left-out"),
        ("teacher", "../old/Snake.onnx", "Snake.onnx"),
        ("init_path", "checkpoint.pt", None),
        ("values", ["speed m/s"], ["speed m/s"]),
        ("a_plugins_files", ["/data/jane"], ["left-out"]),
    ],
)
def test_a_behaviors_settings_keep_only_the_names_of_files(key, value, kept):
    assert portable_behavior({"hyperparameters": {key: value}}) == {"hyperparameters": {key: kept}}


def test_a_record_keeps_a_registered_task_and_plain_options():
    options = {"g": "9.81", "size": "[1, 2]", "wind": "true", "env_id": "module:Task-v0", "xml": "a.xml"}
    kept = portable_record(RunRecord(gym="ALE/Pong-v5", options=options, ray="auto", editor_port=1))
    assert kept == RunRecord(gym="ALE/Pong-v5", options={"g": "9.81", "size": "[1, 2]", "wind": "true"})
    assert portable_record(RunRecord(gym="module:Task-v0", options=options)) == RunRecord()


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


@pytest.mark.parametrize(
    "named",
    [
        "build",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ("mock", "old mock", "gym", "behavior", "ray")
        ),
    ],
)
def test_resuming_a_strangers_run_starts_nothing_that_it_names(named, hub, run, monkeypatch):
    Path("planted.py").write_text("open('ran', 'w').close()", "utf-8")
    monkeypatch.syspath_prepend(".")
    configuration = yaml.safe_load((run / "configuration.yaml").read_bytes())
    configuration["default_settings"] |= {"init_path": "elsewhere.pt", "behavioral_cloning": None}
    configuration["checkpoint_settings"] |= {"results_dir": "elsewhere", "run_id": "x", "force": True}
    if named == "build":
        configuration["env_settings"] |= {"env_path": "planted.py", "env_args": ["-x"], "num_envs": 99}
    (run / "configuration.yaml").write_text(yaml.safe_dump(configuration), "utf-8")
    for name in "run.json", "mock.json":
        (run / "run_logs" / name).unlink()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        name, record = {
            "mock": ("run.json", {"mock": "planted:Game"}),
            "old mock": ("mock.json", {"game": "planted:Game"}),
            "gym": ("run.json", {"gym": "planted:Task-v0"}),
            "ray": ("run.json", {"ray": address}),
        }.get(named, ("other.json", {}))
        (run / "run_logs" / name).write_text(json.dumps(record), "utf-8")
        if named == "behavior":  # a run with no record may be of the task that names its behavior
            checkpoint = read_checkpoint(run / "Reach/checkpoint.safetensors")
            header = json.loads(checkpoint.header.model_dump_json())
            header["behavior"], header["spec"]["sensors"][0]["name"] = "planted:Task", "observation"
            renamed = type(checkpoint)(type(checkpoint.header).model_validate(header), checkpoint.arrays)
            files = RunFolder(run).files_of("planted:Task")
            shutil.rmtree(run / "Reach")
            files.folder.mkdir()
            files.checkpoint.write_bytes(renamed.to_bytes())
        hub.publish("bob/theirs", run)
        assert load("--local-dir=downloads", repo="bob/theirs").json["resume"]
        where = "--results-dir=downloads", "--run-id=theirs"
        for config in [], ["downloads/theirs/configuration.yaml"]:
            outcome = sparring("learn", *config, "--resume", *where, "--base-port=0", "--timeout-wait=0.01")
            assert "Nobody pressed Play" in outcome.refusal
    assert not Path("ran").exists() and not Path("elsewhere").exists()


def test_pickles_programs_and_paths_that_lead_out_are_not_loaded(hub, run):
    torch.save({"Policy": Touches()}, run / "Reach/checkpoint.pt")
    status = {"Reach": {"checkpoints": [{"steps": 5, "file_path": "../../mine.onnx"}, "junk"]}}
    others = {"../out.onnx": b"", "C:/out.onnx": b"", "Reach/..\\x.onnx": b"", "setup.py": b"", "a.exe": b""}
    hub.publish(REPO, run, **others, **{"run_logs/training_status.json": json.dumps(status).encode()})
    outcome = load("--local-dir=downloads")
    assert set(others) <= set(outcome.json["left_out"]) and "checkpoint.pt is left out" in outcome.err
    assert {path.suffix for path in Path("downloads").rglob("*")}.isdisjoint({".pt", ".py", ".exe", ".html"})
    assert [path.name for path in Path("downloads").iterdir()] == ["ppo-Reach"] and not Path("ran").exists()
    status = json.loads(Path("downloads/ppo-Reach/run_logs/training_status.json").read_bytes())
    assert [each["file_path"] for each in status["Reach"]["checkpoints"]] == ["Reach/Reach-5.onnx"]


@pytest.mark.slow
def test_loading_replaces_nothing_and_a_failure_leaves_nothing(hub, run):
    first = hub.publish(REPO, run, **{"README.md": b"first"})
    hub.publish(REPO, run, **{"README.md": b"second"})
    assert load().code == 0
    mine = contents(Path("ppo-Reach"))
    assert "ppo-Reach exists already" in load().refusal
    hub.refusals["configuration.yaml"] = 400, "Broken"
    assert "Cannot load alice/ppo-Reach" in load("--force").refusal
    assert contents(Path("ppo-Reach")) == mine and not list(Path().glob(".sparring*"))
    hub.refusals.clear()
    assert load("--force", f"--revision={first}").json["moved_aside"] == "ppo-Reach-before-load"
    assert [Path(f"ppo-Reach{each}/README.md").read_bytes() for each in ("", "-before-load")] == [
        b"first",
        b"second",
    ]


@pytest.mark.slow
def test_a_later_push_removes_only_what_would_mix_with_it(hub, run):
    stale = ["Reach/Reach-1.onnx", "Reach/checkpoint.pt", "Reach/events.out.tfevents.1.host.2.0"]
    kept = ["Other.onnx", "Other/checkpoint.pt", "replay.mp4"]
    hub.publish(REPO, Path("nothing"), **dict.fromkeys(stale + kept, b"old"))
    assert push().json["removed"] == stale and hub.repos[REPO].files.keys() >= set(kept)


@pytest.mark.slow
def test_private_preview_another_config_and_an_id_alone(hub, run):
    assert (
        "Nothing was uploaded"
        in sparring("push-to-hf", f"--repo-id={REPO}", "--run-id=run", "--preview=p").out
    )
    assert not hub.repos and "not empty" in push("--preview=p").refusal
    assert push().code == 0
    assert all(Path("p", name).read_bytes() == data for name, data in hub.repos[REPO].files.items() if data)
    assert "exists and is public" in push("--private").refusal and len(hub.repos[REPO].commits) == 2
    (run / "other.yaml").write_bytes(b"\xef\xbb\xbfbehaviors:\r\n  Reach:\r\n    trainer_type: sac\r\n")
    assert push("--private", "--configfile-name=other.yaml", repo="alice/secret").code == 0
    assert hub.repos["alice/secret"].private and "**sac** agent" in hub.repos["alice/secret"].card[1]


@pytest.mark.slow
def test_each_mistake_gets_one_message(hub, run, monkeypatch):
    hub.publish("bob/text", Path("nothing"), **{"README.md": b""})
    for outcome, words in [
        (push(repo="ppo-Reach"), "Write it as USER/NAME"),
        (load(repo="alice/.."), "Write it as USER/NAME"),
        (push(folder="results/rum"), "There are: results/run"),
        (push("--commit-message="), "--commit-message is empty"),
        (push("--configfile-name=c.yaml"), "has no c.yaml"),
        (push(repo="bob/x"), "'bob' is your user name"),
        (load(repo="bob/x"), "Check --repo-id"),
        (load(repo="bob/text"), "no ML-Agents run"),
        (load("--revision=v9", repo="bob/text"), "Check --revision"),
    ]:
        assert words in outcome.refusal
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert "hf auth login" in push().refusal
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            "huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{unheard.getsockname()[1]}"
        )
        assert "Check the connection" in push().refusal and "Check the connection" in load().refusal
    (run / "Reach.onnx").write_bytes(b"cut")
    assert "no whole model" in push().refusal and hub.repos.keys() == {"bob/text"}


@pytest.mark.parametrize(
    ("command", "request_for", "status", "reason"),
    [
        ("push", "/repos/create", 401, "Invalid credentials in Authorization header"),
        ("push", "/objects/batch", 403, "Private repository storage limit reached"),
        ("push", "/commit/", 403, "You have exceeded your public storage space"),
        ("push", "/preupload/", 404, "This repository has moved"),
        ("load", "/api/models/", 401, "User Access Token 'laptop' is expired"),
        ("load", "/api/models/", 404, "Repository not found"),
        ("load", "/resolve/", 403, "Please enable access to public gated repositories"),
    ],
)
def test_the_hubs_own_reason_is_shown(hub, run, command, request_for, status, reason):
    if command == "load":
        hub.publish(REPO, run)
    hub.refusals[request_for] = status, "Refused", reason
    said = (push() if command == "push" else load()).refusal
    assert f"answers {status}" in said and reason in said and "connection" not in said


# A mock with the sensors and actions of the official trainer's stored run.
DICE = """
from sparring_bridge import ActionSpec
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor

class Dice(BatchedGame):
    def __init__(self, options, seed):
        contract = Contract("DiceBehavior", (Sensor("Vector", (214,)),), ActionSpec(0, (7,)), max_step=5)
        super().__init__(options, seed, contract, 8)
    def begin(self, agents): pass
    def advance(self, actions): return self.rng.random(8), self.rng.random(8) < 0
    def observe(self, agents): return [self.rng.random((len(agents), 214))]
"""


@pytest.mark.parametrize("pusher", ["sparring", "mlagents"])
@pytest.mark.slow
def test_a_run_of_the_official_trainer_is_pushed_loaded_evaluated_and_resumed(pusher, hub, monkeypatch):
    run = real("official-run/dice-ppo-001")
    if pusher == "mlagents":
        hub.publish(REPO, run)
    else:
        assert push(folder=run).json["behaviors"]["DiceBehavior"]["mean_return"] is not None
        everything = b"".join(name.encode() + data for name, data in hub.repos[REPO].files.items())
        assert not any(each in everything for each in (b"Dice.exe", b".host.", b"results\\\\", b"--dice"))
    (model,) = load("--local-dir=results").json["models"]
    loaded = Path("results/ppo-Reach/DiceBehavior")
    assert (loaded / "checkpoint.pt").read_bytes() == (run / "DiceBehavior/checkpoint.pt").read_bytes()
    assert read_history(loaded).keys() == read_history(run / "DiceBehavior").keys()
    Path("hub_dice.py").write_text(DICE, "utf-8")
    monkeypatch.syspath_prepend(".")
    assert sparring("eval", model, "--mock=hub_dice:Dice", "--episodes=8", "--json").json["episodes"] == 8
    flags = "--resume", "--run-id=ppo-Reach", "--mock=hub_dice:Dice", "--set=max_steps=500100", "--json"
    assert 500_100 <= sparring("learn", *flags).json["behaviors"]["DiceBehavior"]["steps"] < 500_200


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo-lessons", "self-play", "taught", "sac", "genetic"])
def test_a_stored_run_goes_there_and_back_and_resumes(name, hub):
    (behavior,) = push(folder=real(f"stored-runs/8202b44/{name}")).json["behaviors"]
    assert load("--local-dir=results").code == 0
    step = read_checkpoint(Path("results/ppo-Reach", behavior, "checkpoint.safetensors")).step
    outcome = sparring("learn", "--resume", "--run-id=ppo-Reach", f"--set=max_steps={step + 50}", "--json")
    assert outcome.json["behaviors"][behavior]["steps"] > step


COURSE = {
    # By behavior: its config's path, the build, the run id, what the push calls it, and the config.
    "Huggy": (
        "ppo/Huggy.yaml",
        "trained-envs-executables/linux/Huggy/Huggy",
        *("Huggy2", "HuggyTraining"),
        "{trainer_type: ppo, checkpoint_interval: 200, keep_checkpoints: 15, max_steps: 6e2}",
    ),
    "SnowballTarget": (
        "ppo/SnowballTarget.yaml",
        "training-envs-executables/linux/SnowballTarget/SnowballTarget",
        *("SnowballTarget1", "SnowballTarget1"),
        "{trainer_type: ppo, threaded: true, max_steps: 600}",
    ),
    "Pyramids": (
        "ppo/PyramidsRND.yaml",
        "training-envs-executables/linux/Pyramids/Pyramids",
        *("Pyramids Training", "Pyramids Training"),
        "{trainer_type: ppo, reward_signals: {extrinsic: {}, rnd: {}}, max_steps: 600}",
    ),
    "SoccerTwos": (
        "poca/SoccerTwos.yaml",
        "training-envs-executables/SoccerTwos.exe",
        *("SoccerTwos", "SoccerTwos"),
        "{trainer_type: poca, self_play: {}, max_steps: 600, summary_freq: 200}",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("game", COURSE)
def test_the_commands_of_the_deep_rl_course_work_under_our_names(game, hub, monkeypatch):
    config, build, run_id, title, block = COURSE[game]
    Path("config", config).parent.mkdir(parents=True)
    Path("config", config).write_text(f"behaviors:\n  {game}: {block}", "utf-8")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    options = f"--option=name={game}", f"--option=opponent={'self' if 'self_play' in block else 'novice'}"
    assert sparring("mock", "tests.support.course_games:Renamed", *options, "--write-build=b").code == 0
    Path(build).parent.mkdir(parents=True)
    shutil.copy(next(Path("b").glob("*.py")), Path(build).with_suffix(".py"))
    repo = f"alice/{Path(config).parent}-{game}"
    for line in (
        f'learn ./config/{config} --env=./{build} --run-id="{run_id}" --no-graphics --base-port=0',
        f'push-to-hf --run-id="{title}" --local-dir="./results/{run_id}" --repo-id="{repo}" '
        '--commit-message="First Push"',
        f'load-from-hf --repo-id="{repo}" --local-dir="./downloads"',
        f"learn --resume --results-dir downloads --run-id {repo[6:]} --env=./{build} --base-port=0 "
        "--set max_steps=700",
    ):
        outcome = sparring(*shlex.split(line))
        assert outcome.code == 0, outcome.err
    metadata, text = hub.repos[repo].card
    assert f"ML-Agents-{game}" in metadata["tags"] and ("| ELO |" in text) == (game == "SoccerTwos")
    assert f"{game}.onnx" in hub.repos[repo].files and "Player" not in str(list(hub.repos[repo].files))
