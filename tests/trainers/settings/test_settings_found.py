"""A setting is found by its bare name, old files are read, and a Windows path is not misread."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from sparring.settings import SettingsError, load_settings
from sparring.settings.trainer_types import TRAINER_TYPES
from tests.support.commands import sparring
from tests.support.data import ROOT, real

TWO = """
behaviors:
  Plain: {trainer_type: sac, behavioral_cloning: {demo_path: a.demo}}
  Rival: {self_play: {window: 3}}
environment_parameters:
  wind: {sampler_type: uniform, sampler_parameters: {max_value: 3}}
  size:
    curriculum:
      - {name: small, value: 1, completion_criteria: {behavior: Rival, threshold: 1}}
      - {name: middle, value: 2, completion_criteria: {behavior: Rival, threshold: 2}}
      - {name: large, value: 3}
"""


def load(text, *assignments):
    Path("c.yaml").write_text(text, "utf-8")
    return load_settings(Path("c.yaml"), assignments)


def test_a_bare_name_goes_to_the_behaviors_that_have_its_block():
    changes = "team_change=3000", "demo_path=b.demo", "beta=0.5", "tau=0.25", "num_epoch=7"
    plain, rival = load(TWO, *changes)[0].behaviors.values()
    assert (rival.self_play.team_change, rival.self_play.window, plain.self_play) == (3000, 3, None)
    assert (plain.behavioral_cloning.demo_path, rival.behavioral_cloning) == ("b.demo", None)
    assert (rival.hyperparameters.beta, plain.hyperparameters.tau) == (0.5, 0.25)
    assert (rival.hyperparameters.num_epoch, plain.behavioral_cloning.num_epoch) == (7, 7)


def test_a_bare_name_adds_its_block_where_no_behavior_has_it_and_says_so():
    settings, notices = load(TWO, "memory_size=64", "use_vail=true", "gail.demo_path=c.demo")
    assert [each.network_settings.memory.memory_size for each in settings.behaviors.values()] == [64, 64]
    assert list(settings.behaviors["Rival"].reward_signals) == ["extrinsic", "gail"]
    assert "--set memory_size=64: this switches memory on." in notices


def test_parameters_and_lessons_are_found_too():
    changes = "max_value=9", "environment_parameters.size.curriculum.middle.completion_criteria.threshold=5"
    wind, size = load(TWO, *changes)[0].environment_parameters.values()
    assert wind.curriculum[0].value.sampler_parameters.max_value == 9
    assert [lesson.completion_criteria.threshold for lesson in size.curriculum[:2]] == [1, 5]
    wind = load(TWO, "wind=4")[0].environment_parameters["wind"]
    assert wind.curriculum[0].value.sampler_parameters.value == 4


@pytest.mark.parametrize(
    ("text", "assignment", "complaint"),
    [
        (
            "default_settings: {}",
            "demo_path=a",
            "behavioral_cloning.demo_path\n.*reward_signals.gail.demo_path",
        ),
        (TWO, "threshold=3", "size.curriculum.small.completion_criteria.threshold\n.*middle"),
        (TWO, "st_dev=3", "the config has no sampler or lesson that takes it"),
        (TWO, "environment_parameters.size.curriculum.midle.value=3", "Did you mean 'middle'"),
        (TWO, "team_chang=3", "Did you mean 'team_change'"),
    ],
)
def test_a_name_with_several_places_or_none_is_explained(text, assignment, complaint):
    with pytest.raises(SettingsError, match=complaint):
        load(text, assignment)


def test_a_block_that_misses_its_behavior_is_named():
    settings, _ = load("default_settings: {}\nbehaviors: {walker: {max_steps: 9}}")
    assert "Was 'walker' meant for it?" in settings.fallback_notice("Walker", ["Walker"])
    assert "walker" in settings.fallback_notice("Crab", ["Crab"])
    assert settings.fallback_notice("walker", ["walker"]) is None
    assert settings.fallback_notice("Walker", ["walker", "Walker"]) is None


def test_the_flat_default_is_kept_and_a_trainer_that_is_gone_stops_only_its_behavior():
    settings, notices = load_settings(real("field/flat-default.yaml"))
    assert settings.require_behavior("Xor", ["Xor"]).max_steps == 600
    assert settings.require_behavior("Other", ["Other"]).hyperparameters.batch_size == 64
    assert any("'Pupil' will be refused" in notice for notice in notices)
    with pytest.raises(SettingsError, match=r"line 7: .*'imitation'.*behavioral_cloning"):
        settings.require_behavior("Pupil", ["Pupil"])
    with pytest.raises(SettingsError, match="behavioral_cloning"):
        load("default:\n  trainer: offline_bc\n")


def test_a_flat_block_does_not_get_back_what_it_switched_off():
    text = "default: {use_recurrent: true, reward_signals: {curiosity: {}}}\n"
    first, _ = load(text + "Bird: {use_recurrent: false, reward_signals: {extrinsic: {}}}")
    for settings in first, load(first.as_run_file().decode())[0]:
        bird = settings.behaviors["Bird"]
        assert (bird.network_settings.memory, list(bird.reward_signals)) == (None, ["extrinsic"])
        assert settings.default_settings.network_settings.memory


def test_the_python_tags_of_an_old_run_are_read_as_data():
    assert list(load_settings(real("field/old-run-configuration.yaml"))[0].behaviors) == ["Xor"]
    old = "behaviors: !!python/object/apply:collections.defaultdict\n  args: [!!python/name:os.mkdir '']\n"
    old += "  dictitems: {Bird: {max_steps: 7}}\nenv_settings: {env_args: !!python/tuple [a, b]}"
    settings, _ = load(old)
    assert (settings.behaviors["Bird"].max_steps, settings.env_settings.env_args) == (7, ("a", "b"))
    with pytest.raises(SettingsError, match="Remove the tag"):
        load("behaviors: !!python/object/apply:os.mkdir {args: [made]}")
    assert not Path("made").exists()


@pytest.mark.parametrize(
    "path",
    [r"C:\Users\me\Game", r"C:\new\temp", r"D:\Projects", r"builds\x64", r"..\bin", r"\\nas\test", "C:\\a\\"],
)
def test_a_windows_path_in_double_quotes_gets_a_hint(path):
    Path("c.yaml").write_text(f'env_settings:\n  env_path: "{path}"\n', "utf-8")
    assert re.search("line 2: .*backslash.*single quotes", sparring("config", "c.yaml").refusal)
    for spelling in path, f"'{path}'", '"' + path.replace("\\", "\\\\") + '"':
        assert load(f"env_settings:\n  env_path: {spelling}\n")[0].env_settings.env_path == path


def test_escapes_that_are_meant_stay():
    settings, _ = load('env_settings:\n  env_path: C:\\José\\new\n  env_args: ["a\\tb"]')
    assert settings.env_settings.env_args == ("a\tb",)
    assert load(settings.as_run_file().decode())[0].env_settings == settings.env_settings


def test_a_plugins_settings_are_found_and_inherited(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/plugin")
    monkeypatch.setitem(TRAINER_TYPES._classes, "reinforce", "sparring_reinforce:Reinforce")
    text = "default_settings: {}\nbehaviors: {Bird: {max_steps: 9}}"
    bird = load(text, "steps_per_batch=64", "trainer_type=reinforce")[0].behaviors["Bird"]
    assert (bird.trainer_type, bird.hyperparameters.steps_per_batch) == ("reinforce", 64)
    with pytest.raises(SettingsError, match="It is for another trainer_type"):
        load(text, "beta=1", "trainer_type=reinforce")


@pytest.mark.parametrize("behaviors", ["{}", "null", "{Other: {}}"])
def test_an_official_run_whose_configuration_lacks_its_behavior_is_exported(behaviors):
    shutil.copytree(real("official-run/dice-ppo-001"), "run", copy_function=shutil.copyfile)
    Path("run/configuration.yaml").write_text(f"default_settings: null\nbehaviors: {behaviors}", "utf-8")
    assert sparring("export", "run", "-o", "m.onnx", "--json").json["behavior"] == "DiceBehavior"


def test_a_run_whose_configuration_has_those_tags_is_exported():
    shutil.copytree(real("official-run/dice-ppo-001"), "run", copy_function=shutil.copyfile)
    path = Path("run/configuration.yaml")
    behaviors = json.dumps(yaml.safe_load(path.read_bytes())["behaviors"])
    old = real("field/old-run-configuration.yaml").read_text("utf-8")
    path.write_text(f"{old.partition('dictitems:')[0]}dictitems: {behaviors}", "utf-8")
    assert sparring("export", "run", "-o", "m.onnx", "--json").json["behavior"] == "DiceBehavior"
