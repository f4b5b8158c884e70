"""Runs and configs of mlagents-learn."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from sparring.checkpoints.format import read_checkpoint
from sparring.checkpoints.record import RunRecord
from sparring.run.request import RunRequest, resolve
from sparring.settings import load_settings
from sparring_bridge.formats.onnx_model import OnnxPolicy, declared_spec, load_model
from tests.support.commands import contents, sets, sparring
from tests.support.data import real, real_names

DICE, RUN = "--mock=tests.support.games:Dice", Path("results/dice")


@pytest.fixture
def official():
    shutil.copytree(real("official-run/dice-ppo-001"), RUN)
    for path in RUN.rglob("*"):
        path.chmod(0o755)
    config = yaml.safe_load((RUN / "configuration.yaml").read_bytes())
    Path("c.yaml").write_text(yaml.safe_dump({"behaviors": config["behaviors"]}), "utf-8")
    return {path: data for path, (data, _) in contents(RUN).items()}


def choices(path):
    model, rng = load_model(Path(path)), np.random.default_rng(0)
    allowed = (rng.random((2000, 7)) < 0.7) | np.eye(7, dtype=bool)[rng.integers(7, size=2000)]
    player = OnnxPolicy(model, declared_spec(model, ""), deterministic=True)
    return player.answer([rng.normal(size=(2000, 214)).astype(np.float32)], allowed).discrete[:, 0].tolist()


def test_its_checkpoint_exported_by_us_picks_the_actions_of_its_own_model(official):
    assert sparring("export", RUN, "-o", "ours.onnx", "--json").json["steps"] == 500_025
    theirs = choices(RUN / "DiceBehavior.onnx")
    assert choices("ours.onnx") == theirs and len(set(theirs)) == 7
    assert sparring("inspect", RUN / "DiceBehavior/checkpoint.pt", "--json").json["step"] == 500_025
    assert sparring("inspect", RUN / "DiceBehavior.onnx", "--json").json["branches"] == [7]


def test_a_run_whose_config_named_no_behavior_is_exported(official):
    config = yaml.safe_load((RUN / "configuration.yaml").read_bytes())
    config["default_settings"], config["behaviors"] = config["behaviors"]["DiceBehavior"], {}
    (RUN / "configuration.yaml").write_text(yaml.safe_dump(config), "utf-8")
    assert sparring("export", RUN, "-o", "ours.onnx").code == 0
    assert choices("ours.onnx") == choices(RUN / "DiceBehavior.onnx")


@pytest.mark.parametrize(
    "start", ["--initialize-from=dice", f"--set=init_path={RUN}/DiceBehavior/checkpoint.pt"]
)
def test_a_new_run_starts_from_it(official, start):
    outcome = sparring("learn", "c.yaml", DICE, start, "--set=max_steps=100")
    assert outcome.code == 0 and "starts untrained" not in outcome.err
    assert choices("results/ppo/DiceBehavior.onnx") == choices(RUN / "DiceBehavior.onnx")


def test_resuming_it_keeps_a_copy_of_all_that_is_replaced(official):
    status = json.loads((RUN / "run_logs/training_status.json").read_bytes()) | {"level": {"lesson_num": 1}}
    (RUN / "run_logs/training_status.json").write_bytes(changed := json.dumps(status).encode())
    official[RUN / "run_logs/training_status.json"] = changed
    done = {"measure": "progress", "behavior": "DiceBehavior", "threshold": 1.0}
    lessons = [{"name": "a", "value": 0, "completion_criteria": done}, {"name": "b", "value": 1}]
    with Path("c.yaml").open("a", encoding="utf-8") as file:
        yaml.safe_dump({"environment_parameters": {"level": {"curriculum": lessons}}}, file)
    for first, last in (500_025, 503_000), (503_000, 504_000):
        outcome = sparring("learn", "c.yaml", DICE, "--run-id=dice", "--resume", f"--set=max_steps={last}")
        header = read_checkpoint(RUN / "DiceBehavior/checkpoint.safetensors").header
        assert f"from step {first // 1000}," in outcome.err and header.step >= last
        assert header.lessons == {"level": 1}
    for path, data in official.items():
        assert path.read_bytes() == data or (RUN / "official" / path.relative_to(RUN)).read_bytes() == data


def test_resume_alone_takes_its_settings_and_its_build(official):
    options = resolve(RunRequest(None, ["resume=true", "run_id=dice"], {}, RunRecord()))
    env = options.settings.env_settings
    assert (env.env_path, env.num_envs, env.env_args[0]) == ("Build/Dice.exe", 4, "--dice-train")
    assert options.settings.behaviors == load_settings(Path("c.yaml"))[0].behaviors
    assert "from step 500,025" in sparring("learn", "--resume", "--run-id=dice", DICE).err


def train_further_as_mlagents_does(step):
    saved = torch.load(RUN / "DiceBehavior/checkpoint.pt", "cpu", weights_only=True)
    next(iter(saved["global_step"].values())).fill_(step)
    torch.save(saved, RUN / "DiceBehavior/checkpoint.pt")
    (RUN / "DiceBehavior.onnx").write_bytes(f"its model at {step}".encode())


@pytest.mark.parametrize(("step", "has_checksum"), [(500_050, True), (600_000, False)])
def test_a_run_that_it_trained_further_resumes_from_its_newer_checkpoint(official, step, has_checksum):
    resume, ours = ("learn", "--resume", "--run-id=dice", DICE), RUN / "DiceBehavior/checkpoint.safetensors"
    sparring(*resume, "--set=max_steps=500200")
    if not has_checksum:  # as in format 1
        ours.write_bytes(read_checkpoint(ours).with_header(official_checksum=None).to_bytes())
    train_further_as_mlagents_does(step)
    replaced = ours.read_bytes()
    assert f"from step {step:,}" in sparring(*resume, f"--set=max_steps={step + 50}").err
    assert (RUN / "official/DiceBehavior.onnx").read_bytes() == official[RUN / "DiceBehavior.onnx"]
    assert (RUN / "official/2/DiceBehavior.onnx").read_bytes() == f"its model at {step}".encode()
    assert (RUN / "official/2" / ours.relative_to(RUN)).read_bytes() == replaced
    assert f"from step {read_checkpoint(ours).step:,}" in sparring(*resume).err


def test_force_removes_its_files_and_not_a_copy_of_them(official):
    shutil.copytree(RUN / "DiceBehavior", RUN / "keep")
    shutil.copy(RUN / "DiceBehavior.onnx", RUN / "DiceBehavior.best.onnx")
    mine = contents(RUN).keys() - official.keys()
    assert sparring("learn", "--mock=xor", "--run-id=dice", "--force", "--set=max_steps=1").code == 0
    assert {path for path in contents(RUN) if path in mine or "Dice" in path.as_posix()} == mine


def test_a_run_of_mlagents_0_25_exports_and_resumes(official):
    old = real("field/old-run-configuration.yaml").read_text("utf-8")
    (RUN / "configuration.yaml").write_text(old.replace("Xor", "DiceBehavior"), "utf-8")
    assert sparring("export", RUN, "-o", "ours.onnx").code == 0
    assert choices("ours.onnx") == choices(RUN / "DiceBehavior.onnx")
    assert "from step 500,025" in sparring("learn", "--resume", "--run-id=dice", DICE).err


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("hidden_units=64", "[128, 214] where [64, 214]"),
        ("normalize=true", "normalize differs"),
        ("trainer_type=dqn", "is for ppo"),
    ],
)
def test_settings_that_do_not_fit_it_are_refused(official, setting, complaint):
    assert (
        complaint in sparring("learn", "c.yaml", DICE, "--initialize-from=dice", f"--set={setting}").refusal
    )


def test_a_damaged_pt_is_noticed_and_the_newest_whole_one_is_offered(official):
    latest = RUN / "DiceBehavior/checkpoint.pt"
    data = official[latest]
    latest.with_name("DiceBehavior-500025.pt").write_bytes(data)
    latest.write_bytes(data[:50_000] + bytes(4096) + data[54_096:])
    resume = "learn", "--resume", "--run-id=dice", DICE
    refusal = sparring(*resume).refusal
    assert "checkpoint.pt is not a whole" in refusal
    assert "from step 500,025" in sparring(*resume, "--set", refusal.split('"')[-2]).err


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_reading_a_pt_runs_none_of_its_code():
    torch.save({"Policy": Trap()}, "a.pt")
    Path("b.pt").write_bytes(pickle.dumps(Trap()))
    for name in "a.pt", "b.pt":
        assert "not a whole checkpoint" in sparring("inspect", name).refusal
    assert not Path("sprung").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", real_names("configs/*.yaml"))
def test_every_real_config_trains_exports_and_resumes(name):
    settings = load_settings(real(name))[0]
    config = settings.as_dict()
    blocks = config["behaviors"] = config["behaviors"] or {"Any": config["default_settings"]}
    for section in "env_settings", "checkpoint_settings", "torch_settings", "default_settings":
        del config[section]  # they name other machines' builds, runs and devices
    keys = [
        f"{each}:{team}" for each, block in blocks.items() for team in range(1 + bool(block["self_play"]))
    ]
    sides = {"match3": 5, "fully_connected": 5, "resnet": 15, "nature_cnn": 36, "simple": 20}
    users = [(b, *(s for n, s in b["reward_signals"].items() if n != "extrinsic")) for b in blocks.values()]
    encoders = {user["network_settings"]["vis_encode_type"] for each in users for user in each}
    has_camera = encoders != {"simple"} or "Visual" in name or "GridWorld" in name
    side = max(map(sides.get, encoders)) * has_camera
    where = (
        "--mock=tests.support.games:Cast",
        f"--option=keys={','.join(keys)}",
        f"--option=side={side}",
    )
    initial = {}
    for index, (each, block) in enumerate(blocks.items()):
        own, memory = block["hyperparameters"], block["network_settings"]["memory"]
        own |= {"batch_size": 16, "buffer_size": 32}
        own |= (
            {"buffer_init_steps": 0, "steps_per_update": 2, "reward_signal_steps_per_update": 8}
            if block["trainer_type"] == "sac"
            else {}
        )
        block["max_steps"], initial[each], block["init_path"] = 96, block["init_path"], None
        if memory:
            memory["sequence_length"] = 4
        for user in filter(None, [block["reward_signals"].get("gail"), block["behavioral_cloning"]]):
            user["demo_path"] = f"{index}.demo"
            sparring("record", "random", *where, f"--behavior={each}", "--episodes=4", "-o", f"{index}.demo")

    def learn(*flags):
        Path("c.yaml").write_text(yaml.safe_dump(config), "utf-8")
        return sparring("learn", "c.yaml", *where, "--seed=1", "--json", *flags).json["behaviors"]

    if any(initial.values()):
        for each, donor in learn("--run-id=donor", *sets(max_steps=1)).items():
            blocks[each]["init_path"] = initial[each] and donor["checkpoint"]
    first = {each: read_checkpoint(Path(result["checkpoint"])).header for each, result in learn().items()}
    assert first.keys() == blocks.keys()
    for each, result in learn("--resume", *sets(max_steps=216)).items():
        header = read_checkpoint(Path(result["checkpoint"])).header
        assert header.step >= 216 and header.updates > first[each].updates > 0
    assert sparring("export", result["checkpoint"], "-o", "m.onnx").code == 0
    assert Path("m.onnx").read_bytes() == Path(result["model"]).read_bytes()
