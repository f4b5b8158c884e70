"""The model card: the page that the Hub shows for a repository."""

from __future__ import annotations

import io
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import yaml

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.record import RunRecord
from sparring.files import write_whole
from sparring.hub.client import repo_name
from sparring.hub.layout import CARD, CURVE
from sparring.report.chart import brief
from sparring.report.history import Curve
from sparring.report.returns import last_and_highest
from sparring.report.runs import read_run
from sparring.run.summary import ELO, GROUP_RETURN, RECENT_RETURN, RETURN

_MOST_PANELS = 8


class Agent(NamedTuple):
    """What the card says of one behavior."""

    name: str
    trainer_type: str
    model: str
    history: Mapping[str, Curve]

    @property
    def mean_return(self) -> float | None:
        """At the end of training, with the group's."""
        return returns.last if (returns := last_and_highest(self.history)) else None


def write_card(
    run: RunFolder, trainer_types: Mapping[str, str], record: RunRecord, run_id: str, repo_id: str
) -> list[Agent]:
    """Write the card and its picture into the copy of a run. `trainer_types` is by behavior."""
    histories, agents = read_run(run.path, run_id).histories, []
    for name, trainer_type in trainer_types.items():
        files = run.files_of(name)
        agents.append(Agent(name, trainer_type, files.model.name, histories.get(files.stem, {})))
    if picture := _draw(agents):
        write_whole(run.path / CURVE, picture)
    sections = [
        f"---\n{yaml.safe_dump(_metadata(agents), allow_unicode=True)}---",
        "# " + ", ".join(f"**{_text(a.trainer_type)}** agent playing **{_text(a.name)}**" for a in agents),
        f"This is the run {_text(run_id)}, shared with Sparring. Its models are for "
        "[Unity ML-Agents](https://github.com/Unity-Technologies/ml-agents).",
        "## Results",
        _table(agents),
        "The return is the sum of an agent's rewards in one episode, with those of its group. This is its "
        "mean over the last episodes of training, and not a separate test.",
        *([f"![The return, and any ELO rating, over the steps of training]({CURVE})"] if picture else []),
        *_usage(agents[0], record, repo_id),
    ]
    write_whole(run.path / CARD, ("\n\n".join(sections) + "\n").encode())
    return agents


def _metadata(agents: list[Agent]) -> dict[str, object]:
    """As `mlagents-push-to-hf` writes it. The Deep RL course finds a model by `ML-Agents-BEHAVIOR`."""
    first, *others = ([each.name, f"ML-Agents-{each.name}"] for each in agents)
    tags = [first[0], "deep-reinforcement-learning", "reinforcement-learning", first[1]]
    return {"library_name": "ml-agents", "tags": tags + [tag for pair in others for tag in pair]}


def _text(words: str) -> str:
    """Keep a name from being read as Markdown or HTML."""
    return re.sub(r"[\\`*\[\]<>|&#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(words.split()))


def _table(agents: list[Agent]) -> str:
    has_elo = any(ELO in each.history for each in agents)
    rows = [["Behavior", "Model", "Steps", "Mean return", *["ELO"] * has_elo]]
    rows.append(["---"] * len(rows[0]))
    for agent in agents:
        steps = max((curve.steps[-1] for curve in agent.history.values()), default=None)
        rows.append([_text(agent.name), _text(agent.model), _figure(steps, 0), _figure(agent.mean_return, 3)])
        rows[-1] += [_figure(agent.history[ELO].values[-1] if ELO in agent.history else None, 0)] * has_elo
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _figure(value: float | None, decimals: int) -> str:
    return "not logged" if value is None else f"{value:,.{decimals}f}"


def _usage(agent: Agent, record: RunRecord, repo_id: str) -> list[str]:
    name = repo_name(repo_id)
    return [
        "## Use it",
        f"In Unity, drag {_text(agent.model)} onto **Model** in the agent's Behavior Parameters. For one of "
        "the ML-Agents example games, you can also watch it in a browser: choose the game at "
        f"https://huggingface.co/unity, and give {_text(repo_id)} as the model.",
        "To measure its return, or to train it further:",
        f"    sparring load-from-hf --repo-id {repo_id} --local-dir results\n"
        + "\n".join(f"    {line}" for line in next_commands("results", name, agent.model, record)),
        "A run that has reached its `max_steps` needs a higher one, such as `--set max_steps=1e7`."
        + ("" if record.mock or record.gym else " Press Play in the Unity editor, or add `--env BUILD`."),
    ]


def next_commands(results_dir: str, run_id: str, model: str, record: RunRecord) -> list[str]:
    """Return the commands that evaluate and resume a loaded run."""
    game = ["--mock", record.mock] if record.mock else ["--gym", record.gym] if record.gym else []
    game += [word for key, value in record.options.items() for word in ("--option", f"{key}={value}")]
    place = [] if results_dir == "results" else ["--results-dir", results_dir]
    commands = (
        ["eval", f"{results_dir}/{run_id}/{model}", *game],
        ["learn", "--resume", *place, "--run-id", run_id],
    )
    return [" ".join(["sparring", *map(_quoted, words)]) for words in commands]


def _quoted(word: str) -> str:
    """Prefer double quotes, which Windows' shells know too."""
    if re.fullmatch(r"[\w./:=+-]+", word):
        return word
    return f'"{word}"' if re.fullmatch(r"[\w./:=+,\[\]() -]+", word) else shlex.quote(word)


def _return_curve(history: Mapping[str, Curve]) -> Curve | None:
    if RECENT_RETURN in history or RETURN not in history or GROUP_RETURN not in history:
        return history.get(RECENT_RETURN) or history.get(RETURN)
    own, group = history[RETURN], history[GROUP_RETURN]
    return own._replace(values=own.values + np.interp(own.steps, group.steps, group.values))


def _draw(agents: list[Agent]) -> bytes | None:
    """Return a PNG with a panel for each return, and for each rating, which says more under self-play."""
    from matplotlib.figure import Figure

    panels = [
        (agent.name, label, curve)
        for agent in agents
        for label, curve in (("Mean return", _return_curve(agent.history)), ("ELO", agent.history.get(ELO)))
        if curve is not None
    ][:_MOST_PANELS]
    if not panels:
        return None
    figure = Figure((7, 3 * len(panels)), dpi=120, layout="constrained")
    for axes, (name, label, curve) in zip(
        figure.subplots(len(panels), squeeze=False).flat, panels, strict=True
    ):
        axes.plot(curve.steps, curve.values, marker="o", markersize=4, markevery=[-1])
        axes.set_title(name, loc="left", parse_math=False)
        axes.set(xlabel="Steps", ylabel=label, xlim=(0, None))
        axes.xaxis.set_major_formatter(lambda value, _: brief(value))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
