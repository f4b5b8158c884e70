"""A program's own callbacks."""

from pathlib import Path

import pytest

import sparring
from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring_bridge import SparringError

SMALL = {"trainer_type": "ppo", "buffer_size": 64, "batch_size": 32, "hidden_units": 8, "summary_freq": 100}
CAST = {"mock": "tests.support.games:Cast", "options": {"keys": "A:0,B:0"}, "run_id": "a", **SMALL}
HOOKS = [name for name in vars(sparring.Callback) if name.startswith("on_") and name != "on_game_change"]


def hearing(hooks, hear):
    methods = {name: lambda _, *arguments, name=name: hear(name, *arguments) for name in hooks}
    return type("Hearing", (sparring.Callback,), methods)()


def test_a_callback_hears_of_everything_in_order():
    heard = []
    sparring.train(**CAST, max_steps=300, callbacks=[hearing(HOOKS, lambda name, *_: heard.append(name))])
    assert set(heard) == set(HOOKS) and heard[-1] == "on_end"
    assert heard[:6] == ["on_start", "on_behaviors", "on_message", "on_steps", "on_steps", "on_step"]


def test_what_a_callback_adds_to_a_summary_is_logged_and_shown(caplog):
    class Counting(sparring.Callback):
        def on_episodes(self, trainer, episodes):
            trainer.summary.add("Long", 3 * len(episodes.lengths), len(episodes.lengths))

        def on_summary(self, trainer, summary):
            summary.set("Late", summary.step)

    caplog.set_level("INFO")
    sparring.train(**CAST, max_steps=200, callbacks=[Counting()])
    history = read_history(Path("results/a/A"))
    assert set(history["Long"].values) == {3} and list(history["Late"].values[:2]) == [100, 200]
    assert "| Long 3, Late 100 |" in caplog.text


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize(
    "hook", ["on_summary", "on_update", "stopping", "callback on_summary", "callback on_end"]
)
def test_every_behavior_is_saved_whatever_raises(hook, error):
    calls, errors = [], []

    def fail(*_):
        calls.append(1)
        if len(calls) > (40 if hook == "stopping" else 0):
            raise error

    keywords = {} if "callback" in hook else {hook: fail}
    callbacks = [hearing(hook.split()[1:], fail), hearing(["on_end"], lambda _, found: errors.append(found))]
    with pytest.raises(error):
        sparring.train(**CAST, max_steps=300, callbacks=callbacks, **keywords)
    assert all(read_checkpoint(Path(f"results/a/{name}/checkpoint.safetensors")).step for name in "AB")
    assert [type(each) for each in errors] == [error]


def test_callbacks_are_refused_where_they_would_never_be_called():
    for keywords in {"callbacks": sparring.Callback()}, {"callbacks": [sparring.Callback()], "seeds": 2}:
        with pytest.raises(SparringError, match="callbacks"):
            sparring.train(mock="xor", **keywords)
