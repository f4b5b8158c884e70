from pathlib import Path

import numpy as np
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring.networks.state import part_of
from tests.support.commands import sets, sparring
from tests.support.data import ROOT
from tests.support.hidden_games import Noughts

EXAMPLE = f"--mock={ROOT / 'examples/noughts.py'}"
HIDDEN = "--mock=tests.support.hidden_games:Noughts"
TURNED_ON = "self-play is on"


class Partners(Noughts):
    """Both teams are paid what team 0 is."""

    def step(self, actions):
        entries = super().step(actions)
        if second := entries.get(self.keys[1]):
            second.rewards[:] *= -1
        return entries


def learn(*flags, **settings):
    small = sets(**{"max_steps": 4000, "hidden_units": 16, "steps_per_update": 200, **settings})
    return sparring("learn", "--run-id=run", "--seed=1", "--json", *flags, *small)


def stored(behavior, part):
    return part_of(read_checkpoint(Path(behavior["checkpoint"])).arrays, part)


def test_auto_turns_the_league_on_for_one_behavior_in_both_teams_and_a_resume_keeps_its_pool():
    outcome = learn(EXAMPLE, max_steps=6000)
    first = outcome.json["behaviors"]["Noughts"]
    assert outcome.err.count(TURNED_ON) == 1 and first["measure"] == "ELO"
    assert first["elo_interval"][0] < first["elo"] < first["elo_interval"][1]
    league, pool = stored(first, "league"), stored(first, "earlier")
    assert len(league["generations"]) > 1 and set(league["pairings"][:, 2]) == {0, 1} and pool

    second = learn(EXAMPLE, "--resume", max_steps=6050).json["behaviors"]["Noughts"]
    assert second["measure"] == "ELO" and second["elo"] == pytest.approx(first["elo"])  # no round has ended
    third = learn(EXAMPLE, "--resume", max_steps=8500).json["behaviors"]["Noughts"]
    later_league, later_pool = stored(third, "league"), stored(third, "earlier")
    assert later_pool.keys() > pool.keys() and all(np.array_equal(later_pool[n], pool[n]) for n in pool)
    assert set(later_league["generations"]) > set(league["generations"])
    assert later_league["pairings"][:, 4].sum() > league["pairings"][:, 4].sum()


def test_with_a_behavior_for_each_team_both_learn_in_one_league():
    outcome = learn(HIDDEN, "--option=two_behaviors=true", max_steps=3000)
    crosses, noughts = (outcome.json["behaviors"][name] for name in ("Crosses", "Noughts"))
    assert outcome.err.count(TURNED_ON) == 1
    for each in crosses, noughts:
        assert each["measure"] == "ELO" and not each["is_untrained"] and stored(each, "earlier")
        assert set(stored(each, "league")["pairings"][:, 2]) == {0, 1}


@pytest.mark.parametrize("two_behaviors", [False, True])
def test_teams_that_work_together_are_left_alone(two_behaviors):
    outcome = learn(f"--mock={__file__}:Partners", f"--option=two_behaviors={two_behaviors}")
    assert TURNED_ON not in outcome.err and len(outcome.json["behaviors"]) == 1 + two_behaviors
    for each in outcome.json["behaviors"].values():
        assert each["measure"] != "ELO" and not stored(each, "league")


def test_a_configs_own_self_play_is_kept():
    outcome = learn(HIDDEN, max_steps=1500, **{"self_play.window": 5})
    behavior = outcome.json["behaviors"]["Noughts"]
    assert TURNED_ON not in outcome.err and stored(behavior, "opponents") and not stored(behavior, "league")


def test_ppo_gets_no_league():
    outcome = sparring("learn", HIDDEN, "--json", *sets(trainer_type="ppo", max_steps=2000, hidden_units=16))
    behavior = outcome.json["behaviors"]["Noughts"]
    assert TURNED_ON not in outcome.err and behavior["measure"] != "ELO" and not stored(behavior, "league")


@pytest.mark.slow
def test_with_no_config_it_learns_the_example_game_from_both_seats():
    behavior = sparring("learn", EXAMPLE, "--seed=1", "--json", *sets(max_steps=20_000)).json["behaviors"][
        "Noughts"
    ]
    assert behavior["elo_interval"][0] > 1200
    flags = "--against=random", "--deterministic", "--episodes=1000", "--seed=1", "--json"
    first, second = sparring("eval", behavior["best_model"], EXAMPLE, *flags).json["seats"]
    assert first["wins"] > 425 and second["wins"] > 300  # random play wins 292 and 144
    assert first["losses"] < 40 and second["losses"] < 100
