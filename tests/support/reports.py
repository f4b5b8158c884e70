"""Runs that are made up, curve by curve, and a reader for their report."""

import json
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import yaml

from sparring.run.events import EventWriter
from sparring.run.summary import RECENT_RETURN, RETURN, Summary


def write_run(
    name, means, *, every=1000, seed=0, noise=0.0, episodes=100, more=None, diagnosis=None, **settings
):
    """Log a summary `every` so many steps, of episodes around each mean. `more` has other tags' values."""
    run, rng = Path("results", name), np.random.default_rng(abs(seed))
    (run / "Bird").mkdir(parents=True)
    (run / "run_logs").mkdir()
    writer = EventWriter(run / "Bird", 0)
    for index, mean in enumerate(means):
        summary, returns = Summary(), mean + noise * rng.standard_normal(episodes)
        summary.histograms[RETURN] = returns.tolist()
        for tag in RETURN, RECENT_RETURN:
            summary.set(tag, returns.mean())
        for tag, values in (more or {}).items():
            summary.set(tag, values[index])
        writer.add(every * (index + 1), summary)
    writer.flush()
    block = {"max_steps": every * len(means), "summary_freq": every, **settings}
    configuration = {
        "behaviors": {"Bird": block},
        "env_settings": {"seed": seed, "base_port": 5005 + seed},
        "checkpoint_settings": {"run_id": name},
    }
    (run / "configuration.yaml").write_text(yaml.safe_dump(configuration), "utf-8")
    if diagnosis is not None:
        (run / "run_logs/diagnosis.json").write_text(json.dumps(diagnosis), "utf-8")
    return run


class Page(HTMLParser):
    """`charts` counts each chart's lines by its title, and `parts` holds all that is drawn in it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.rows, self.charts, self._open = set(), set(), [], {}, None
        self.headings, self.parts, self._chart = [], {}, None
        self.source = Path(path).read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()
        self._open = tag
        if tag == "tr":
            self.rows.append([])
        if self._chart:
            self.charts[self._chart] += tag == "circle"
            self.parts[self._chart].append((tag, dict(attributes).get("class")))

    def handle_endtag(self, tag):
        if tag == "figure":
            self._chart = None

    def handle_data(self, data):
        if self._open == "figcaption" and data.strip():
            self._chart, self.charts[data], self.parts[data] = data, 0, []
        elif self._open == "h3" and data.strip():
            self.headings.append(data)
        elif self._open in ("td", "th", "polyline") and data.strip() and self.rows and not self._chart:
            self.rows[-1].append(data)
