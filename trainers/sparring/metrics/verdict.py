"""The one verdict on a behavior's score: whether it learned, and whether more steps will help."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sparring.metrics.curve import Trend
from sparring.metrics.history import MEANS, Sample, ScoreHistory
from sparring.metrics.recent_return import FEWEST_EPISODES
from sparring_bridge.core.findings import Finding

_CLEAR, _LIKELY = 3.0, 2.0  # standard errors
_LARGE_RISE, _COLLAPSE = 0.25, 0.33  # as shares of all that was gained
_EPISODES_IN_A_ROW = 5  # for each agent, before a level return means anything
_NOISY_STEPS = 1_000_000  # after so many, a gain that is still lost in the noise is not worth waiting for
_UNRATED = 300  # an ELO whose standard error is more than this says nothing yet
_ORIGINS = {
    "random play": ("under random play", "It did not learn."),
    "start": ("at the start", "It is no better than when it began."),
    "lesson": ("when this lesson began", "It has not improved in this lesson."),
    "edit": ("just after the game changed", "It has not improved since the game changed."),
    "first summary": ("in the first summary", "It has not improved since its first summary."),
}
_TOO_EARLY = "Too early to tell whether more steps will help."
_UNKNOWN = "Cannot tell whether more steps will help."


class Answer(NamedTuple):
    """One question's answer: yes, no or unknown; in a few words; and the evidence."""

    value: bool | None
    headline: str
    details: str

    def __str__(self) -> str:
        return f"{self.headline} {self.details}".strip()


class Verdict(NamedTuple):
    """What the last lines of a run say, and the first of its report."""

    tone: Literal["good", "warning", "error", "note"]
    learned: Answer
    more_steps: Answer

    def as_data(self) -> dict[str, Any]:
        """Return the keys that `--json` has."""
        summary = f"{self.learned} {self.more_steps}"
        return {"learned": self.learned.value, "more_steps_help": self.more_steps.value, "summary": summary}


def number(value: float) -> str:
    """Write three digits, and no exponent for everyday sizes."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def judge(history: ScoreHistory, findings: Sequence[Finding] = (), *, is_live: bool = False) -> Verdict:
    """Answer both questions. `findings` are the behavior's, and `is_live` says that it is still training."""
    verdict = _judge_score(history, is_live=is_live)
    tone, learned, more_steps = verdict
    if fault := next((f for f in findings if f.code == "ending-pays" and f.level != "note"), None):
        headline = "The game pays it for ending its episodes, so the return says little."
        advice = Answer(False, "More steps will not help until the rewards are mended.", fault.fix)
        return Verdict("warning", Answer(None, headline, f"{fault.problem} {learned.details}"), advice)
    # Even as a note, ending-pays says that a rising return may be no progress.
    if not any(each.level != "note" or each.code == "ending-pays" for each in findings):
        return verdict
    if tone == "good":
        learned = learned._replace(headline=f"The {history.measure} rose, but something looks wrong.")
    if more_steps.value is not False:
        details = f"If they prove harmless: {more_steps.headline.lower()} {more_steps.details}"
        more_steps = Answer(more_steps.value, "Look at the findings before you train longer.", details)
    return Verdict("error" if learned.value is False else "warning", learned, more_steps)


def _judge_score(history: ScoreHistory, *, is_live: bool) -> Verdict:
    first, latest, trend = history.first, history.latest, history.curve.trend()
    if history.is_untrained:
        details = "It has had too few steps for a first update, so its model acts at random."
        learned = Answer(False, "It is untrained.", details)
        return Verdict("note" if is_live else "warning", learned, Answer(True, "It needs more steps.", ""))
    if history.is_zero_sum and history.measure == "return":
        details = "What one agent wins another loses, so the return says nothing of skill."
        advice = "Watch it play. With two Team Ids and self_play, it gets a rating that does tell."
        learned = Answer(None, "Cannot tell whether it learned.", details)
        return Verdict("note", learned, Answer(None, _UNKNOWN, advice))
    if first is None or latest is None:
        details = f"It has no {history.measure} yet, {history.step - history.first_step:,} steps in."
        learned = Answer(history.has_learned_earlier or None, "Too early to tell whether it learns.", details)
        if history.has_learned_earlier:
            learned = Answer(True, "It learned.", f"{_lessons(history)} {details}")
        return Verdict("note", learned, Answer(None, _TOO_EARLY, history.too_early))
    learned = _learned(history, first, latest, is_live=is_live)
    more_steps = _more_steps(history, trend, latest.mean - first.mean if learned.value else None)
    if trend and not trend.is_rising and _has_collapsed(history, trend, first, latest):
        details = f"The {history.measure} rose from {number(first.mean)} to {number(trend.best)}, and fell"
        learned = Answer(
            learned.value, "It learned, and then got worse.", f"{details} back to {number(latest.mean)}."
        )
        advice = "Take an earlier model, such as the .best.onnx. A lower learning_rate makes a run steadier."
        return Verdict(
            "warning", learned, Answer(more_steps.value, "More steps may not win it back.", advice)
        )
    if learned.value is not False:
        return Verdict("good" if learned.value else "note", learned, more_steps)
    if is_live:
        return Verdict("warning" if more_steps.value is False else "note", learned, more_steps)
    return Verdict("error" if history.origin == "random play" else "warning", learned, more_steps)


def _lessons(history: ScoreHistory) -> str:
    count = history.lessons_passed
    return f"It passed {count} lesson{'s' * (count > 1)}." if count else ""


def _is_clear(gain: float, error: float, level: float) -> bool:
    """Event files hold float32, so even a constant return differs in its last digits."""
    return gain > max(_CLEAR * error, 1e-5 * abs(level))


def _learned(history: ScoreHistory, first: Sample, latest: Sample, *, is_live: bool) -> Answer:
    (when, no_gain), name = _ORIGINS[history.origin], history.measure
    gain, error = latest.mean - first.mean, first.error_beside(latest)
    is_same = number(first.mean) == number(latest.mean)
    details = f"The {name} went from {number(first.mean)} {when} to {number(latest.mean)}."
    details = f"The {name} is {number(latest.mean)}, as it was {when}." if is_same else details
    details = f"{_lessons(history)} {details}".strip()
    is_few = name in MEANS and latest.size < FEWEST_EPISODES
    if history.has_learned_earlier or (not is_few and _is_clear(gain, error, latest.mean)):
        return Answer(True, "It is learning." if is_live else "It learned.", details)
    spread = math.sqrt(max(first.variance, latest.variance))
    if name == "ELO" and spread > _UNRATED:
        return Answer(None, "Too early to tell whether it learns.", "It has played too few rated matches.")
    is_promising = not is_same and gain > min(_LIKELY * error, spread if name == "ELO" else spread / 2)
    if is_few or is_promising or math.isinf(error):
        return Answer(
            None, "Too early to tell whether it learns.", f"{details} Ruling out chance takes more episodes."
        )
    if name == "reward per step" and history.too_early:
        details += " Episodes end when the agent calls EndEpisode, or reaches its Max Step."
        return Answer(None, "Cannot tell whether it learned.", details)
    if name == "ELO":
        details += " Where the two sides play different roles, ELO can stand still while both improve."
        return Answer(None, "Cannot tell whether it learned.", details)
    if history.lessons_passed:
        return Answer(None, "Cannot tell whether it learned.", f"{details} Each lesson is another game.")
    if not is_same and not _is_clear(-gain, error, latest.mean):
        details += " Chance alone could give that gap."
    if history.origin == "first summary":
        details += " It may have learned before that summary: compare with 'sparring eval random'."
    is_new = is_live and history.origin == "random play"
    return Answer(False, "It has not learned yet." if is_new else no_gain, details)


def _has_collapsed(history: ScoreHistory, trend: Trend, first: Sample, latest: Sample) -> bool:
    gain, loss = trend.best - first.mean, trend.best - latest.mean
    # The highest of many noisy points is high by luck, hence the wider margin.
    error = 1.5 * max(first.error_beside(latest), trend.noise)
    return (
        history.measure != "ELO"
        and _is_clear(min(gain, loss), error, latest.mean)
        and loss > _COLLAPSE * gain
    )


def _more_steps(history: ScoreHistory, trend: Trend | None, gained: float | None) -> Answer:
    """`gained` is how far the score has risen, if it has learned."""
    name, steps = history.measure, history.step - history.first_step
    if trend is None:
        return Answer(None, _TOO_EARLY, history.too_early or "Its curve has too few points to show a trend.")
    stretch = f"over the last {trend.span:,.0f} steps"
    if trend.is_rising:
        details = f"The {name} still rose by {number(trend.gain)} {stretch}."
        advice = "Carry on with --resume, and raise max_steps if the run has one."
        return Answer(True, "More steps should help.", f"{details} {advice}")
    if history.too_early:
        return Answer(None, _TOO_EARLY, history.too_early)
    if steps < _EPISODES_IN_A_ROW * history.episode_steps:
        return Answer(None, _TOO_EARLY, "Its episodes are long, and each agent has had only a few.")
    if gained is None and steps < history.early_steps:
        return Answer(
            None, _TOO_EARLY, f"Many games show no gain in their first {history.early_steps:,.0f} steps."
        )
    may_hide_a_rise = gained and trend.gain + 2 * trend.error > _LARGE_RISE * abs(gained)
    if may_hide_a_rise and steps < _NOISY_STEPS and not history.has_learned_earlier:
        return Answer(None, _UNKNOWN, f"The {name} swings too much {stretch} to show a trend.")
    details = f"The {name} has not clearly risen {stretch}."
    if gained is None:
        details += " If it plays badly, look at its rewards and observations: see docs/doesnt-learn.md."
    elif history.learning_rate_decays:
        details += " Its learning rate falls to 0 by max_steps, though, so a longer run could get further."
    return Answer(False, "More steps are unlikely to help.", details)
