import subprocess
import sys
from pathlib import Path

import pytest

from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import RandomPolicy
from sparring_bridge import BehaviorKey, Environment, Tick
from sparring_mock import make_game
from sparring_mock.player.launcher import write_build
from tests.support.commands import quick, sparring
from tests.support.data import real
from tests.support.wire import make_steps


def test_help_config_and_eval_do_not_load_torch():
    program = (
        "import sys, sparring.cli.learn, sparring.cli.export; from sparring.cli import main;"
        "main(['config', '--mock=reach']); main(['eval', 'random', '--mock=match']);"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "mean return" in done.stdout


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("memory.memory_size=8", "memory"),
        ("reward_signals.curiosity.strength=1", "curiosity"),
        ("self_play.window=3", "self_play"),
        ("behavioral_cloning.demo_path=a.demo", "behavioral_cloning"),
        ("threaded=true", "threaded"),
    ],
)
def test_what_a_trainer_type_lacks_is_refused_by_name_before_anyone_presses_play(setting, named):
    refusal = sparring("learn", "--base-port=0", "--set=trainer_type=dqn", "--set", setting).refusal
    assert named in refusal and "Press Play" not in refusal


def test_sensors_that_are_not_supported_are_refused_by_name():
    refusal = sparring("learn", "--mock=sensors", "--set=trainer_type=genetic").refusal
    assert (
        all(f"'{name}Sensor'" in refusal for name in ("Buffer", "Camera", "Goal"))
        and not Path("results").exists()
    )


def test_a_behavior_that_the_config_lacks_lists_both_sets_of_names():
    Path("c.yaml").write_text("behaviors:\n  reach:\n  Other:\n    trainer_type: sac\n", "utf-8")
    refusal = sparring("learn", "c.yaml", "--mock=reach").refusal
    assert "In the game:   Reach\n  In the config: reach, Other" in refusal and "Was 'reach' meant" in refusal


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("learn missing.yaml", "no config file"),
        ("learn cours --mock=hummingbird", "Did you mean 'course'?"),
        ("learn --num-envs=2", "only one editor"),
        ("learn --num-envs=many", "--num-envs: num_envs is 'many'"),
        ("learn --env=nowhere", "no Unity build"),
        ("learn --env=x --mock=reach", "Choose one"),
        ("learn --option=a=1", "Add --mock"),
        ("learn --tensorflow", "not supported"),
        ("learn --mock=reach --torch-device=tpu", "Use cpu, cuda"),
        ("eval missing.onnx --mock=reach", "no model at missing.onnx"),
        ("eval random --mock=reach --episodes=0", "at least 1"),
        ("eval random --mock=reach --behavior=Typo", "no behavior 'Typo', only: Reach"),
        ("export . -o m.onnx", "holds no checkpoint"),
        ("export checkpoint.pt -o m.onnx", "no checkpoint at"),
        ("export . -o checkpoint.safetensors", "ends in .onnx"),
    ],
)
def test_a_mistake_is_one_message(arguments, complaint):
    assert complaint in sparring(*arguments.split()).refusal


def test_debug_shows_the_traceback():
    assert "Traceback" in sparring("learn", "missing.yaml", "--debug").err


@pytest.mark.slow
def test_eval_finds_the_late_behavior_that_a_model_fits_in_a_build(tmp_path):
    sparring("learn", "--mock=crowd", "--seed=1", *quick(max_steps=8000))
    assert "several behaviors" in sparring("export", "results/ppo", "-o", "m.onnx").refusal
    assert sparring("export", "results/ppo/Chooser", "-o", "m.onnx", "--model-format=legacy").code == 0
    build = write_build(tmp_path, "crowd", [])
    result = sparring("eval", "m.onnx", "--env", build, "--base-port=0", "--episodes=300", "--json").json
    assert (result["behavior"], result["episodes"]) == ("Chooser", 300) and result["mean_return"] > 0.8


def test_eval_says_how_a_model_does_not_fit():
    refusal = sparring("eval", real("hummingbird/unity-flat-input.onnx"), "--mock=reach").refusal
    assert "takes [46], and the behavior gives [8]" in refusal


def test_eval_counts_the_first_episodes_to_begin_and_replaces_those_that_were_abandoned():
    """Agent 1's episodes are short, and would otherwise crowd out agent 0's."""
    again = {"done": [True, False], "rewards": [1, 0]}
    script = [(make_steps([0, 1]), ()), (make_steps([0, 1]), (0,)), *[(make_steps([1, 1], **again), ())] * 3]
    script += [(make_steps([0], rewards=0.5), ()), (make_steps([0], rewards=4.5, done=True), ())]

    class Scripted(Environment):
        specs = {"B": make_game("reach").contract.spec}  # noqa: RUF012
        send = reset = set_parameter = close = lambda *_: None

        def receive(self, timeout):
            steps, abandoned = script.pop(0)
            return Tick({BehaviorKey("B"): steps}, abandoned=abandoned)

    result = Evaluation(RandomPolicy(0), episodes=2, seed=0).run(Scripted())
    assert [result[key] for key in ("episodes", "mean_return", "std_return", "mean_length")] == [2, 3, 2, 1.5]
