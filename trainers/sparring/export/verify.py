"""Running an exported model, and comparing it with the policy that it came from."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper

from sparring.export.graph import BATCH, NOISE_INPUT, Exportable
from sparring_bridge.arrays import Array, Floats
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import model_inputs, open_session

_AGENTS = 16
_TOLERANCE = 1e-3  # far above float32's rounding, and far below what a wrong or missing node does
_LABEL = "The exported model"


def verify_model(data: bytes, policy: Exportable) -> None:
    """Raise `ModelError` unless the model's greedy actions and its distributions are the policy's."""
    model, policy = onnx.load_from_string(data), policy.on_cpu()
    rng, actions = np.random.default_rng(0), policy.spec.actions
    observations = policy.typical_observations(_AGENTS, rng)
    allowed = rng.random((_AGENTS, actions.choices)) < 0.7
    for branch in actions.branch_slices:
        allowed[:, branch.start] |= ~allowed[:, branch].any(axis=1)
    noise = rng.standard_normal((_AGENTS, actions.continuous), np.float32)
    feeds = model_inputs(policy.spec, observations[: len(policy.spec.sensors)], allowed)
    feeds |= {NOISE_INPUT: noise, "recurrent_in": observations[-1][:, None]}

    results = _run(model, feeds)
    if (memory := policy.next_memory(observations, allowed)) is not None:
        _compare("memories", results.get("recurrent_out"), memory[:, None])
    sampled_from = _expose_randomness(model, actions.continuous)
    exposed = _run(model, feeds)
    greedy, probabilities = policy.explain(observations, allowed, np.zeros_like(noise))
    if actions.continuous:
        sampled = policy.explain(observations, allowed, noise)[0] if policy.samples else greedy
        _compare("sampled actions", exposed.get("continuous_actions", exposed.get("action")), sampled)
        _compare("deterministic actions", results.get("deterministic_continuous_actions", greedy), greedy)
    for index, branch in enumerate(actions.branch_slices):
        expected = probabilities[:, branch]
        if is_legacy := results["version_number"][0] < 3:
            logits = results["discrete_actions" if actions.continuous else "action"][:, branch]
        if policy.samples:
            _compare(
                "probabilities", softmax(logits if is_legacy else exposed[sampled_from[index]]), expected
            )
        best = logits.argmax(axis=1) if is_legacy else results["deterministic_discrete_actions"][:, index]
        _compare("deterministic choices", expected[np.arange(_AGENTS), best], expected.max(axis=1))


def _run(model: onnx.ModelProto, feeds: dict[str, Array]) -> dict[str, Array]:
    session = open_session(model, _LABEL)
    values = session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})
    return {each.name: value for each, value in zip(session.get_outputs(), values, strict=True)}


def _expose_randomness(model: onnx.ModelProto, width: int) -> list[str]:
    """Make the noise an input, and each sampler's logits an output. Return those outputs' names."""
    names = []
    for node in model.graph.node:
        if node.op_type == "RandomNormalLike":
            node.CopyFrom(helper.make_node("Identity", [NOISE_INPUT], node.output))
            model.graph.input.append(
                helper.make_tensor_value_info(NOISE_INPUT, TensorProto.FLOAT, [BATCH, width])
            )
        elif node.op_type == "Multinomial":
            names.append(node.input[0])
            model.graph.output.append(helper.make_tensor_value_info(node.input[0], TensorProto.FLOAT, None))
    return names


def softmax(logits: Floats) -> Floats:
    """Turn [B, choices] logits of one branch into probabilities."""
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _compare(what: str, found: Array | None, expected: Array) -> None:
    if found is None or found.shape != expected.shape:
        raise ModelError(f"{_LABEL} does not give its {what} in the policy's shape, so it was not written.")
    difference = np.abs(found - expected).max()
    if not difference <= _TOLERANCE:  # written so that NaN fails
        raise ModelError(
            f"{_LABEL}'s {what} differ from the policy's by {difference:.3g}, so it was not written."
        )
