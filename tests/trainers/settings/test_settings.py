import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sparring.settings import SettingsError, load_settings
from tests.support.commands import sparring
from tests.support.data import real, real_names

CLEAN = """\
behaviors:
  Bird:
    trainer_type: ppo
    hyperparameters:
      learning_rate: 0.25
    network_settings:
      normalize: true
    summary_freq: 1000000
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        path = tmp_path / "c.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, assignments)

    return load


@pytest.mark.parametrize("name", real_names("configs/*.yaml"))
def test_real_configs_resolve_as_the_official_parser_resolves_them(name, load):
    path = real(name)
    official = json.loads(path.with_name(f"{path.stem}.expected.json").read_text("utf-8"))
    expected = official.get("after_upgrade_config", official["from_dict"])["resolved"]
    outcome = sparring("config", path, "--json")
    resolved = outcome.json
    assert ("old flat format" in outcome.err) == ("after_upgrade_config" in official)
    assert load(sparring("config", path).out)[0].as_dict() == resolved
    if "after_upgrade_config" in official and resolved["default_settings"]:  # the official upgrade drops it
        flat = yaml.safe_load(path.read_bytes())["default"]
        defaults, resolved["default_settings"] = resolved["default_settings"], None
        assert defaults["hyperparameters"]["buffer_size"] == flat["buffer_size"]
        assert defaults["network_settings"]["hidden_units"] == flat["hidden_units"]
        assert defaults["max_steps"] == float(flat["max_steps"])
    assert resolved == expected


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        "# Vögel 🐦\n---\n\n" + CLEAN + "\n---\n",
        *(
            CLEAN.replace("1000000", spelling)
            for spelling in ("1e6", "1.0E+6", "1_000_000", "1,000,000", "'1000000'")
        ),
        *(CLEAN.replace("0.25", spelling) for spelling in ("0,25", ".25", "25e-2", "2_5e-2")),
        CLEAN.replace("ppo", "PPO").replace("true", "Yes").replace("summary_freq", "Summary-Freq"),
        CLEAN + "    reward_signals:\n    self_play:\nenv_settings:\n",
        CLEAN.replace("learning_rate: 0.25", "<<: [{learning_rate: 0.25}, {learning_rate: 9}]"),
    ],
)
def test_a_config_reads_alike_however_it_was_typed(load, text):
    assert load(text) == load(CLEAN)


def test_names_that_yaml_would_turn_into_other_things_stay_names(load):
    settings, _ = load("behaviors:\n  No:\n  1.10:\ncheckpoint_settings:\n  run_id: 007\n")
    assert (list(settings.behaviors), settings.checkpoint_settings.run_id) == (["No", "1.10"], "007")


LESSONS = "environment_parameters:\n  size:\n    curriculum:\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            CLEAN.replace("learning_rate", "lerning_rate"),
            "line 5: 'lerning_rate' .* Did you mean 'learning_rate'?",
        ),
        (CLEAN.replace("behaviors", "behaviours"), "line 1: .* Did you mean 'behaviors'?"),
        (CLEAN + "    batch_size: 5\n", "line 9: .* It belongs below hyperparameters"),
        (CLEAN + "  max_steps: 5\n", "line 9: max_steps stands where a behavior's name should"),
        ("Bird:\n  trainer_type: ppo\n", "line 1: the behavior 'Bird' stands at the top level"),
        (CLEAN.replace("ppo", "poo"), "line 3: .* Did you mean 'ppo'?"),
        (CLEAN.replace("1000000", "1,000"), "line 8: .* write 1000 or 1.000"),
        (CLEAN.replace("1000000", "500.000"), "line 8: .* write 500000 or 500"),
        (CLEAN.replace("1000000", "0"), "line 8: summary_freq is '0'. Write a whole number from 1"),
        (CLEAN.replace("1000000", "2.5"), "line 8: .* whole number"),
        (CLEAN.replace("1000000", "1e999999999"), "line 8: .* Write a number"),
        (CLEAN.replace("0.25", ".nan"), "line 5: .* Write a number"),
        (CLEAN.replace(" 0.25", ""), "line 5: learning_rate has no value"),
        (CLEAN.replace("true", "maybe"), "line 7: .* true or false"),
        (CLEAN.replace("    summary", "\tsummary"), "line 8: YAML takes no tabs"),
        (CLEAN.replace("summary_freq: ", "summary_freq "), "line 8: this is not YAML"),
        ("My settings\n" + CLEAN, "line 2: .* comments begin with #"),
        ((CLEAN + "# Vögel\n").encode("cp1252"), "line 9: .* Save the file as UTF-8"),
        (CLEAN + "debug: !!python/object/apply:os.getcwd []", "line 9: .* Remove the tag"),
        (CLEAN + "---\n" + CLEAN, "line 10: a second YAML document"),
        (
            CLEAN + "    reward_signals:\n      gail:\n        gamma: 0.9\n",
            "line 11: gail needs the key 'demo_path'",
        ),
        (
            LESSONS + "    - {name: a, value: 1}\n    - {name: b, value: 2}\n",
            "line 4: the lesson 'a' would never end",
        ),
        ("environment_parameters:\n  größe: 1\n", "line 2: .* ASCII"),
        ("# nothing\n", "holds no settings"),
        ("a: &a [*a]", "line 1: .* needs a finished &a"),
        pytest.param("a: " + "[" * 5000, "limit of 32 levels", id="deep"),
        pytest.param(BOMB, "200,000 values", id="aliases"),
        pytest.param("#" * 600_000, "limit of 512 KiB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_fix(load, text, complaint):
    with pytest.raises(SettingsError) as error:
        load(text)
    assert re.search(rf"c\.yaml.*{complaint}", str(error.value)), error.value


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (
            CLEAN.replace("normalize", "normalise"),
            "line 7: 'normalise' .* no effect. Did you mean 'normalize'?",
        ),
        (CLEAN + "    self_play:\n      windows: 3\n", "line 10: 'windows' .* no effect"),
        (CLEAN + "    summary_freq: 5\n", "line 9: 'summary_freq' is given twice"),
        (CLEAN + "    max_steps: 5000\n", "ends before it can learn"),
        ("default:\n  trainer: ppo\n  use_curiosity: true\n", "line 3: 'use_curiosity' has no effect"),
    ],
)
def test_what_has_no_effect_gets_a_warning(load, text, warning):
    assert any(re.search(warning, notice) for notice in load(text)[1])


def test_a_behavior_is_laid_over_the_defaults_even_with_another_trainer_type(load):
    defaults = "default_settings:\n  max_steps: 7e6\n  hyperparameters: {batch_size: 32, beta: 0.5}\n"
    settings, _ = load(defaults + CLEAN + "  Fish:\n    trainer_type: sac\n")
    bird, fish = (each.hyperparameters for each in settings.behaviors.values())
    assert (bird.batch_size, bird.beta, bird.learning_rate) == (32, 0.5, 0.25)
    assert (fish.batch_size, fish.buffer_size, settings.find_behavior("Other").max_steps) == (32, 50000, 7e6)


def test_set_takes_a_bare_key_for_all_behaviors_or_a_path_for_one(load):
    shared = "behaviors:\n  A: &same\n    hyperparameters: {beta: 1}\n  B: *same\n"
    changes = (
        "gamma=0.5",
        "behaviors.A.hyperparameters.beta=2",
        "time_scale=3",
        "environment_parameters.Size=4",
    )
    settings, _ = load(shared, *changes)
    assert [
        (b.reward_signals["extrinsic"].gamma, b.hyperparameters.beta) for b in settings.behaviors.values()
    ] == [
        (0.5, 2),
        (0.5, 1),
    ]
    assert settings.engine_settings.time_scale == 3
    assert settings.environment_parameters["Size"].curriculum[0].value.sampler_parameters.value == 4


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("max_step=5", "--set max_step=5: .* Did you mean 'max_steps'?"),
        ("max_steps", "write it as KEY=VALUE"),
        ("gamma=2", "--set gamma=2: gamma is '2'. Write a number from 0 to 1"),
        ("behaviors.Brid.max_steps=5", "Did you mean 'Bird'?"),
    ],
)
def test_a_wrong_set_is_named(load, assignment, complaint):
    with pytest.raises(SettingsError, match=complaint):
        load(CLEAN, assignment)


KEYS = st.sampled_from(
    re.findall(
        r"\w+",
        """behaviors default_settings default trainer hyperparameters network_settings memory reward_signals
        gail self_play save_steps environment_parameters curriculum value name completion_criteria
        sampler_type sampler_parameters intervals env_settings env_args max_steps trainer_type""",
    )
)
VALUES = st.recursive(
    st.sampled_from([None, 1, -1, "ppo", "uniform", "multirangeuniform", True, "x"]),
    lambda inner: st.dictionaries(KEYS, inner, max_size=2) | st.lists(inner, max_size=2),
    max_leaves=5,
)
PLACES = st.sampled_from(["", "behaviors.B.", "default_settings.", "environment_parameters.p.", "default."])


@given(st.lists(st.tuples(PLACES, KEYS, VALUES), min_size=20, max_size=20))
def test_any_tree_of_keys_loads_or_is_a_settings_error_that_names_the_file(tmp_path_factory, cases):
    path = tmp_path_factory.mktemp("trees") / "c.yaml"
    for place, key, value in cases:
        for part in reversed(f"{place}{key}".split(".")):
            value = {part: value}
        path.write_text(yaml.safe_dump(value), "utf-8")
        try:
            assert json.dumps(load_settings(path)[0].as_dict())
        except SettingsError as error:
            assert "c.yaml" in str(error), value
