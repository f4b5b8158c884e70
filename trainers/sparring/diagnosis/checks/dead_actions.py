"""`dead-action`: an action that moves no observation and no reward."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.checks.action_effects import CLEAR_SCORE, ActionEffects, Contrast
from sparring.diagnosis.evidence.episodes import TIME_LIMIT
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, listed, sentence
from sparring_bridge.arrays import Floats
from sparring_bridge.core.findings import Finding, Picture

_ENOUGH, _ENOUGH_OF_A_PAIR = 12_000, 4000
_BRIEFLY_ENOUGH = 600  # for a note
_PATIENCE = 48_000  # decisions, since an action may matter only now and then
_UNPREDICTABLE, _OFTEN = 0.5, 0.1


def _is_silent(effects: ActionEffects, contrast: Contrast, enough: int) -> bool:
    trial = effects.trials[contrast]
    return not trial.has_effect and trial.decisions >= enough and trial.score < CLEAR_SCORE


def _picture(effects: ActionEffects, silent: list[Contrast]) -> Picture:
    labels = [
        f"continuous {each.action}"
        if each.choice is None
        else f"branch {each.action}: {each.choice} or {'another' if each.other is None else each.other}"
        for each in effects.trials
    ]
    scores = [min(trial.score, 4 * CLEAR_SCORE) for trial in effects.trials.values()]
    title = f"How clearly each action makes a difference (up to {CLEAR_SCORE:g} is chance)"
    marked = [index for index, each in enumerate(effects.trials) if each in silent]
    return bars(title, ("action", "standard errors"), labels, {"effect": scores}, marked)


def _alike_choices(pairs: list[Contrast]) -> list[list[int]]:
    groups: list[set[int]] = []
    for pair in ({each.choice, each.other} for each in pairs):
        choices = {each for each in pair if each is not None}
        linked = [group for group in groups if group & choices]
        groups = [group for group in groups if group not in linked] + [choices.union(*linked)]
    return [sorted(group) for group in groups if len(group) > 1]


def has_hidden_cause(evidence: Evidence, effects: ActionEffects) -> bool:
    """Whether rewards go one way or another for a reason that the agent does not see.

    An action may then decide them together with another agent's move, or with something seen long ago.
    """

    def varies(rewards: Floats) -> bool:
        return len(rewards) > 0 and np.unique(rewards, return_counts=True)[1].max() < (1 - _OFTEN) * len(
            rewards
        )

    # A group's reward can hang on so many actions that it looks predictable, and each of them dead.
    is_in_group = evidence.sample is not None and evidence.sample.groups.any()
    if effects.unexplained_reward <= _UNPREDICTABLE and (effects.controlled.any() or not is_in_group):
        return False
    log, is_cut = evidence.episodes, evidence.episodes.recent.endings == TIME_LIMIT
    if effects.controlled.any():
        return varies(log.step_rewards) and not effects.moves_reward
    return varies(log.step_rewards) or any(
        varies(log.recent.last_rewards[each]) for each in (is_cut, ~is_cut)
    )


def untested_actions(effects: ActionEffects) -> list[str]:
    """Name the actions of which too little was seen to say anything."""
    return list(
        dict.fromkeys(
            f"continuous action {each.action}" if each.choice is None else f"discrete branch {each.action}"
            for each, trial in effects.trials.items()
            if not trial.has_effect and trial.decisions < _BRIEFLY_ENOUGH
        )
    )


def _always_masked(evidence: Evidence) -> Iterator[Finding]:
    """A choice may be locked until the agent has come far, so this is a note while anything else pays."""
    spec = evidence.spec.actions
    counts = [int(evidence.was_allowed[each].sum()) for each in spec.branch_slices]
    if not (closed := [index for index, size in enumerate(spec.branches) if counts[index] == 1 < size]):
        return
    problem = (
        f"{sentence(listed([f'discrete branch {each}' for each in closed]))} had only one choice in "
        f"{evidence.decisions:,} decisions: the others were always masked."
    )
    fix = (
        "In WriteDiscreteActionMask, check the branch and the condition: SetActionEnabled(branch, choice, "
        "false) forbids a choice. It is sound if the agent has yet to unlock them."
    )
    series = {"choices": counts}
    picture = bars(
        "Choices that were ever allowed", ("branch", "choices"), range(len(counts)), series, closed
    )
    is_sure = not evidence.episodes.gains and evidence.decisions >= _ENOUGH
    yield Finding("dead-action", level_of(is_sure), problem, fix, picture)


def dead_actions(evidence: Evidence, effects: ActionEffects) -> Iterator[Finding]:
    """Name continuous actions and whole branches that do nothing, and choices that do the same as another."""
    if not evidence.has_waited(_PATIENCE):
        return
    enough = _BRIEFLY_ENOUGH if evidence.setup.is_brief else _ENOUGH
    silent = [each for each in effects.trials if each.choice is None and _is_silent(effects, each, enough)]
    names, twins = [f"continuous action {each.action}" for each in silent], []
    for branch in range(len(evidence.spec.actions.branches)):
        own = [each for each in effects.trials if each.choice is not None and each.action == branch]
        quiet = [each for each in own if _is_silent(effects, each, min(enough, _ENOUGH_OF_A_PAIR))]
        if not any(effects.trials[each].has_effect for each in own):
            if quiet and sum(effects.trials[each].decisions for each in own) >= enough:
                names.append(f"discrete branch {branch}")
                silent += quiet
        elif evidence.episodes.longest > 1:  # in a quiz, all wrong answers are alike
            twins += [f"choices {listed(each)} of discrete branch {branch}" for each in _alike_choices(quiet)]
            silent += [each for each in quiet if each.other is not None]
    if not (names or twins) or has_hidden_cause(evidence, effects):
        yield from _always_masked(evidence)
        return
    decisions = max(effects.trials[each].decisions for each in silent)
    problems = [f"{sentence(listed(names))} changed no observation and no reward"] if names else []
    problems += [f"{sentence(listed(twins))} did the same as each other"] if twins else []
    problem = " ".join(f"{each}, in {decisions:,.0f} tries." for each in problems)
    # Even a seldom reward that nothing predicts may hang on the action.
    may_need_memory = effects.unexplained_reward > _UNPREDICTABLE and not effects.controlled.any()
    is_total = not any(trial.has_effect for trial in effects.trials.values())
    is_sure = not may_need_memory and decisions >= _ENOUGH_OF_A_PAIR
    fix = (
        "In OnActionReceived, check that it is read with the right index, counting from 0, and applied: not "
        "to a kinematic or frozen Rigidbody, and not overwritten by other code. If it is not needed, remove "
        "it in Behavior Parameters > Actions. It may also be that it works, but seldom, or that the agent "
        "observes nothing of what it does."
    )
    yield Finding(
        "dead-action", level_of(is_sure), problem, fix, _picture(effects, silent), is_total=is_total
    )
