"""Whether a behavior learned, and whether more steps will help. Any run's curves are enough to tell."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.checks.progress import VERDICTS
from sparring.diagnosis.trend import Curve as BinnedCurve
from sparring.files import safe_name
from sparring.report.chart import brief
from sparring.report.findings import Finding
from sparring.report.history import EPISODES, SPREAD, Curve, last_step, until
from sparring.report.returns import LEAST_EPISODES, LENGTH, at_steps, last_and_highest, lessons_passed
from sparring.report.runs import Run
from sparring.run.summary import GROUP_RETURN, RECENT_RETURN, RETURN
from sparring_bridge.arrays import Floats

ELO, CHAMPION = "Self-play/ELO", "Genetic/Champion Return"
_HOLLOW_GAIN = "ending-pays"  # even as a note, it says that a rising return may be no progress
_CLEAR = 3.0  # standard errors
_FEWEST_SUMMARIES, _FEWEST_EPISODES = 6, 10
_LARGE_RISE, _COLLAPSE = 0.25, 0.33  # as shares of all that was gained
_EARLY_STEPS, _EARLY_SHARE = (100_000, 1_000_000), 0.25  # of max_steps, within those bounds
_RANDOM_STEPS = 1000  # about the fewest before a first update
_LEAST_ELO_GAIN = 30  # the higher side then wins 54% of matches
_History = Mapping[str, Curve]


class Answer(NamedTuple):
    """One question's answer: yes, no or unknown; in a few words; and the evidence."""

    value: bool | None
    headline: str
    details: str


class Verdict(NamedTuple):
    """What the page says first."""

    tone: str
    """good, warning, error or note."""
    learned: Answer
    more_steps: Answer | None


class _Score(NamedTuple):
    """The figure by which a behavior is judged."""

    name: str
    curve: Curve
    """In the last lesson."""
    first: float
    last: float
    highest: float
    error: float | None
    """The standard error of `last - first`, if it can be told."""


def findings_of(run: Run, behavior: str) -> list[Finding]:
    """Return the findings about the behavior whose folder has this name."""
    return [each for each in run.diagnosis.findings if safe_name(each.behavior) == behavior]


def random_return(run: Run, behavior: str) -> float | None:
    """Return what its first, random episodes earned, if the run recorded that."""
    return next((v for name, v in run.diagnosis.random_returns.items() if safe_name(name) == behavior), None)


def judge(run: Run, behavior: str, *, is_live: bool = False) -> Verdict:
    """Answer both questions. `is_live` says that the run is still going."""
    history, findings = run.histories[behavior], findings_of(run, behavior)
    has_problem = any(each.level != "note" or each.code == _HOLLOW_GAIN for each in findings)
    if (score := _score(history)) is None:
        details = f"No episode has ended in {last_step(history):,.0f} steps, so there is no return to judge."
        advice = " Episodes end when the agent calls EndEpisode, or reaches its Max Step."
        return Verdict("warning", Answer(None, "Cannot tell whether it learned.", details + advice), None)
    chance = random_return(run, behavior) if score.name != "ELO" else None
    start = score.first if chance is None else chance
    learned = _learned(history, score, chance, is_live=is_live)
    if learned.value is False and "checkpoint_settings.initialize_from" in run.settings(behavior):
        details = f"It began with the networks of another run. {_from_to(score, start, 'at the start')}"
        learned = Answer(False, "It is no better than when it began.", details)
    tone = {True: "good", False: "error", None: "note"}[learned.value]
    if (
        _has_collapsed(_against_random_play(history, score), start)
        and not lessons_passed(history, score.curve.steps).any()
    ):
        details = (
            f"The {score.name} rose from {brief(start, 3)} to {brief(score.highest, 3)}, and fell back to"
        )
        learned = Answer(
            learned.value, "It learned, and then got worse.", f"{details} {brief(score.last, 3)}."
        )
        advice = "Take an earlier model, such as the .best.onnx. A lower learning_rate makes a run steadier."
        return Verdict("warning", learned, Answer(None, "More steps may not win it back.", advice))
    if learned.value and has_problem:
        tone, learned = (
            "warning",
            learned._replace(headline=f"The {score.name} rose, but something looks wrong."),
        )
    elif learned.value is False and not has_problem and (is_live or chance is None):
        tone = "warning"
    more_steps = _more_steps(score, start, run.settings(behavior), has_learned=bool(learned.value))
    # The trainer's note rests on every episode, so it overrules the summaries. With no gain it adds nothing.
    note = next((each for each in findings if each.code in VERDICTS), None)
    helps = note is not None and note.code == "still-improving"
    if note and helps is not more_steps.value and (helps or learned.value):
        advice = note.fix.removeprefix(_MORE_STEPS[helps]).strip()
        more_steps = Answer(helps, _MORE_STEPS[helps], f"{note.problem} {advice}")
    if learned.value is False and not more_steps.value and _is_early(history, run.settings(behavior)):
        details = f"It has had only {last_step(history):,.0f} steps, and many games show no gain at first."
        more_steps = Answer(None, "Too early to tell whether more steps will help.", details)
        tone = "note" if is_live and not has_problem else tone
    if has_problem and more_steps.value is not False:
        details = f"If they prove harmless: {more_steps.headline.lower()} {more_steps.details}"
        more_steps = Answer(more_steps.value, "Look at the findings before you train longer.", details)
    return Verdict(tone, learned, more_steps)


def _is_early(history: _History, settings: Mapping[str, str]) -> bool:
    try:
        planned = float(settings["max_steps"])
    except (KeyError, ValueError):
        planned = 0
    return bool(last_step(history) < np.clip(_EARLY_SHARE * planned, *_EARLY_STEPS))


def _score(history: _History) -> _Score | None:
    """Under self-play the return depends on the opponent, and a genetic run's is that of all its mutants."""
    for tag, name in (ELO, "ELO"), (CHAMPION, "champion's return"):
        if (curve := history.get(tag)) is not None:
            error, values = _scatter(curve.values), curve.values
            if tag == ELO:  # a rating wanders, so its own scatter says too little
                error = max(_LEAST_ELO_GAIN / _CLEAR, error or 0)
            return _Score(name, curve, values[0], values[-1], values.max(), error or _error(history))
    if RETURN not in history or (returns := last_and_highest(history)) is None:
        return None
    steps, seconds, own = history[RETURN]
    values, lessons = own + at_steps(history, GROUP_RETURN, steps, 0), lessons_passed(history, steps)
    is_kept = lessons == lessons[-1]
    first = history[RECENT_RETURN].values[0] if RECENT_RETURN in history else values[0]
    error = _error(history)
    if GROUP_RETURN in history or SPREAD not in history:  # single episodes' returns were not logged
        scatter = _scatter(values)
        error = None if scatter is None else max(scatter, error or 0)
    curve = Curve(steps[is_kept], seconds[is_kept], values[is_kept])
    return _Score("return", curve, first, returns.last, returns.highest, error)


def _scatter(values: Floats) -> float | None:
    """Return the standard error of the gap between two points, from how they scatter about a smooth line."""
    if len(values) < _FEWEST_SUMMARIES:
        return None
    # For normal noise, a second difference has 6 times the variance, and a median size of 0.6745 deviations.
    return float(np.median(np.abs(np.diff(values, 2)))) / 0.6745 / math.sqrt(6) * math.sqrt(2)


def _error(history: _History, most_first_episodes: float = LEAST_EPISODES) -> float | None:
    """Return the standard error of the gap between the first episodes' mean return and the last ones'."""
    if SPREAD not in history or history[EPISODES].values.sum() < 2 * _FEWEST_EPISODES:
        return None
    steps, _, spreads = history[SPREAD]
    columns = np.array([at_steps(history, EPISODES, steps, 1), at_steps(history, RETURN, steps, 0), spreads])
    variance = 0.0
    ends = (
        (columns, _FEWEST_EPISODES, most_first_episodes),
        (columns[:, ::-1], 2 * _FEWEST_EPISODES, LEAST_EPISODES),
    )
    for ordered, wanted, most in ends:
        counts, means, spreads = ordered[:, : np.searchsorted(ordered[0].cumsum(), wanted) + 1]
        offsets = means - np.average(means, weights=counts)
        variance += np.average(spreads**2 + offsets**2, weights=counts) / min(counts.sum(), most)
    return math.sqrt(variance)


def _is_clear(gain: float, score: _Score) -> bool:
    """Event files hold float32, so even a constant return differs in its last digits."""
    return score.error is not None and gain > max(_CLEAR * score.error, 1e-5 * abs(score.last))


def _has_collapsed(score: _Score, start: float) -> bool:
    gain, loss = score.highest - start, score.highest - score.last
    # The highest of many noisy points is high by luck, hence the wider margin.
    return score.name != "ELO" and _is_clear(min(gain, loss) / 1.5, score) and loss > _COLLAPSE * gain


def _from_to(score: _Score, start: float, origin: str) -> str:
    if brief(start, 3) == brief(score.last, 3):
        return f"The {score.name} is {brief(start, 3)}, as it was {origin}."
    return f"The {score.name} went from {brief(start, 3)} {origin} to {brief(score.last, 3)}."


def _against_random_play(history: _History, score: _Score) -> _Score:
    """Widen the error: random play ends at the first update, so with long episodes it has only a few."""
    if score.error is None or LENGTH not in history:
        return score
    episodes = np.clip(_RANDOM_STEPS / max(history[LENGTH].values[0], 1), 3, LEAST_EPISODES)
    return score._replace(error=max(score.error, _error(history, episodes) or 0))


def _learned(history: _History, score: _Score, chance: float | None, *, is_live: bool) -> Answer:
    start = score.first if chance is None else chance
    details = _from_to(score, start, "in the first summary" if chance is None else "under random play")
    steps = max(history.values(), key=lambda curve: len(curve.steps)).steps
    if len(steps) == 1 and chance is None:
        details = f"The only summary so far has the {score.name} at {brief(score.last, 3)}."
    lessons, best = lessons_passed(history, steps), score.last
    if lessons[-1] and lessons[0] < lessons[-1]:  # a later lesson is another game, and often pays less
        first = last_and_highest(until(history, steps[lessons == lessons[0]][-1]))
        best = max(best, first.last) if first and score.name == "return" else best
        details = f"It passed {lessons[-1]:.0f} lesson{'s' * int(lessons[-1] > 1)}. {details}"
        details += f" It was {brief(first.last, 3)} before the first change of lesson." if first else ""
    has_gained = best > start and _is_clear(best - score.first, score)
    if has_gained or _is_clear(best - start, _against_random_play(history, score)):
        return Answer(True, "It is learning." if is_live else "It learned.", details)
    if score.error is None or (chance is None and len(steps) < 3):
        return Answer(
            None, "Too early to tell whether it learns.", f"{details} It takes more summaries or episodes."
        )
    if lessons[-1]:
        return Answer(None, "Cannot tell whether it learned.", f"{details} Each lesson is another game.")
    if brief(start, 3) != brief(score.last, 3) and not _is_clear(start - score.last, score):
        details += " Chance alone could give that gap."
    if chance is not None:
        return Answer(False, "It has not learned yet." if is_live else "It did not learn.", details)
    if score.name == "ELO":
        details += " Where the two sides play different roles, ELO can stand still while both improve."
    else:
        details += " It may have learned before that summary: compare with 'sparring eval random'."
    return Answer(False, "It has not improved since its first summary.", details)


_MORE_STEPS = {
    True: "More steps should help.",
    False: "More steps are unlikely to help.",
    None: "Cannot tell whether more steps will help.",
}


def _more_steps(score: _Score, start: float, settings: Mapping[str, str], *, has_learned: bool) -> Answer:
    """Fit the diagnosis's own line to the logged curve."""
    binned = BinnedCurve()
    for step, value in zip(score.curve.steps.tolist(), score.curve.values.tolist(), strict=True):
        binned.add(step, value)
    if (trend := binned.trend()) is None:
        details = f"That takes {_FEWEST_SUMMARIES} summaries. A lower summary_freq gives them sooner."
        return Answer(None, _MORE_STEPS[None], details)
    stretch = f"over the last {trend.span:,.0f} steps"
    if trend.is_rising:
        details = f"The {score.name} still rose by {brief(trend.gain, 2)} {stretch}."
        return Answer(True, _MORE_STEPS[True], f"{details} --resume, with a higher max_steps, trains on.")
    if has_learned and trend.gain + 2 * trend.error > _LARGE_RISE * abs(score.last - start):
        return Answer(None, _MORE_STEPS[None], f"The {score.name} swings too much {stretch} to show a trend.")
    details = f"The {score.name} has not clearly risen {stretch}."
    if not has_learned:
        details += " Check the rewards and observations first: docs/doesnt-learn.md lists the usual causes."
    elif settings.get("hyperparameters.learning_rate_schedule") == "linear":
        details += " Its learning rate falls to 0 by max_steps, though, so a longer run could get further."
    return Answer(False, _MORE_STEPS[False], details)
