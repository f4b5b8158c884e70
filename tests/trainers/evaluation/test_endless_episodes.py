"""`eval`, `record` and `watch` end, and give a figure, though the game's episodes do not."""

from pathlib import Path

import numpy as np
import pytest

from sparring_bridge import ActionSpec
from sparring_bridge.formats.demos import read_demo
from sparring_mock import BatchedGame, Contract, GameOptions, Sensor
from tests.support.commands import sparring

GAME = f"--mock={__name__}:Endless"


class Endless(BatchedGame):
    """Pays 0.25 for each step. The first `mortal` agents end at their fourth."""

    class Options(GameOptions):
        agents: int = 3
        mortal: int = 0
        falls_silent: bool = False  # the last agent stops asking, and its episode stays open

    def __init__(self, options, seed):
        contract = Contract("Endless", (Sensor("Vector", (1,)),), ActionSpec(0, (2,)))
        super().__init__(options, seed, contract, options.agents)
        self._ages = np.zeros(self.agents, int)

    def begin(self, agents):
        self._ages[agents] = 0

    def advance(self, actions):
        self._ages += 1
        return np.full(self.agents, 0.25), (self._ages == 4) & (np.arange(self.agents) < self.options.mortal)

    def observe(self, agents):
        return [self._ages[agents, None] / 100]

    def step(self, actions):
        if not self.options.falls_silent:
            return super().step(actions)
        entries = super().step({key: each.take(np.zeros(self.agents, int)) for key, each in actions.items()})
        return {key: steps.take(steps.ids < self.agents - 1) for key, steps in entries.items()}


def play(*flags, command="eval"):
    return sparring(command, "random", GAME, "--max-episode-length=20", *flags)


@pytest.mark.slow
def test_eval_ends_with_no_flag():
    assert sparring("eval", "random", GAME, "--json").json["steps"] == 3 * 20_000


def test_eval_gives_the_reward_per_step_and_says_why():
    outcome = play()
    assert outcome.out == "Endless: reward 0.25 per step, over 60 steps. No episode ended.\n"
    assert "3 of the episodes of 'Endless' had not ended after 20 decisions" in outcome.err
    assert "Max Step" in outcome.err and "at least 1" in play("--max-episode-length=0").refusal


def test_episodes_that_were_cut_count_beside_those_that_ended():
    result = play("--option=mortal=2", "--episodes=19", "--json").json
    assert (result["episodes"], result["cut_episodes"], result["steps"]) == (19, 1, 18 * 4 + 20)
    assert result["mean_return"] == pytest.approx((18 * 1 + 5) / 19)
    outcome = play("--option=mortal=3", "--max-episode-length=4")
    assert (
        "mean return 1.000" in outcome.out and "per step" not in outcome.out and "Warning" not in outcome.err
    )


def test_an_agent_that_stops_asking_is_not_waited_for():
    outcome = play("--option=mortal=2", "--option=falls_silent=true", "--episodes=9", "--json")
    assert outcome.json["episodes"] == 8 and "stopped asking for decisions" in outcome.err


def test_record_keeps_an_episode_that_was_cut_as_one_that_ran_out_of_time():
    assert play("-o", "e.demo", "--option=mortal=1", "--episodes=3", command="record").code == 0
    records = read_demo(Path("e.demo")).records
    assert records.done.nonzero()[0].tolist() == [4, 25, 46]
    assert records.interrupted[records.done].tolist() == [False, True, True]


def test_watch_gives_the_reward_per_step():
    outcome = sparring("watch", "heuristic", "--mock=cartpole", "--seconds=0.2", "--seed=1", "-o", "w.gif")
    assert "No episode ended in that time. The reward was 1 per step." in outcome.out
