"""Playing Unity's models in the mocks of its examples, and replaying its recordings there."""

import itertools

import numpy as np

from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring_bridge import Actions
from sparring_mock import GameEnvironment, make_game
from sparring_mock.games.unity_examples import hallway, push_block
from sparring_mock.games.unity_examples.arena import AWAY, to_world

BEHAVIORS = {
    "basic": "Basic",
    "3dball": "3DBall",
    "3dball-hard": "3DBallHard",
    "push-block": "PushBlock",
    "hallway": "Hallway",
    "pyramids": "Pyramids",
    "soccer-twos": "SoccerTwos",
}
RECORDINGS = {game: f"Expert{name.replace('Pyramids', 'Pyramid')}.demo" for game, name in BEHAVIORS.items()}
del RECORDINGS["soccer-twos"]


def evaluate(model, game, episodes, agents=32, seed=1):
    options = {"fields": agents // 2, "opponent": "random"} if game == "soccer-twos" else {"agents": agents}
    evaluation = Evaluation(open_evaluation_policy(str(model), game, seed), episodes, seed)
    return evaluation.run(GameEnvironment(make_game(game, options, seed)))


def in_open_space(name, agents):
    """Return a game whose agents can meet nothing."""
    game = make_game(name, {"agents": agents})
    game.start()
    game.arena.position[:, 0] = -AWAY
    return game


def replay_ball(name, demo, decisions=30):
    """Start as the recording does, and repeat its actions. Return the real and the mock's turns and moves.

    These recordings hold an observation with the action that answered it.
    """
    seen = demo.records.observations[0][: decisions + 1].astype(np.float64)
    real = seen[:, :5] if name == "3dball" else seen[:, -5:]  # the quaternion's z and x, and the position
    game = make_game(name, {"agents": 1})
    game.start()
    z, x = real[0, :2]
    w = np.sqrt(1 - x * x - z * z)
    game.rotation[:], game.position[:], mock = (x, -x * z / w, z, w), real[0, 2:], [real[0]]
    game.rotation /= np.linalg.norm(game.rotation)
    for row in range(decisions):
        game.advance(demo.actions.take(slice(row, row + 1)))
        mock.append([*game.rotation[0, [2, 0]], *game.position[0]])
    changes = np.diff([real, mock], axis=1)
    return changes[..., 0] + 1j * changes[..., 1], changes[..., 2] + 1j * changes[..., 4]


def replay_pyramids(demo):
    """Start from each record's velocity, on the ground and before there are any bricks to meet.

    Return the real and the mock's turns, which show in the velocity's direction, and speeds.
    """
    is_on, right, up, forward = demo.records.observations[3].T.astype(np.float64)
    velocity, is_clear = right + 1j * forward, (is_on == 0) & (abs(up) < 1e-3) & ~demo.records.done
    rows = np.flatnonzero(is_clear[:-1] & is_clear[1:] & (abs(velocity[:-1]) > 10))
    game = in_open_space("pyramids", len(rows))
    game.yaw[:], game.arena.height[:], game.arena.velocity[:, 0] = 0, 0, velocity[rows]
    game.advance(actions := demo.actions.take(rows + 1))
    vector = game.observe(np.arange(len(rows)))[3]
    after = np.array([velocity[rows + 1], vector[:, 1] + 1j * vector[:, 3]])
    return np.angle(after / velocity[rows])[:, actions.discrete[:, 0] > 2], abs(after)


def nearest_wall_points(frames, rays):
    """Return, in the agent's frame, the nearest point of a flat face that three rays hit, or NaN."""
    readings = frames.reshape(len(frames), len(rays.angles), -1)
    is_wall = readings[..., [tag in ("wall", "goal") for tag in (*rays.detectable_tags, "", "")]].any(axis=2)
    points = readings[..., -1] * rays.ray_length * 1j * to_world(rays.angles)
    nearest = np.full(len(frames), np.nan + 0j)
    for three in itertools.combinations(range(len(rays.angles)), 3):
        a, b, c = points[:, three].T
        along = np.exp(1j * np.angle(b - a))
        is_flat = is_wall[:, three].all(axis=1) & (abs(((c - a) / along).imag) < 0.002)
        nearest[is_flat] = (1j * along * (a / along).imag)[is_flat]
    return nearest


def replay_by_rays(name, demo, decisions=6):
    """Repeat each episode's first actions. Return the real and the mock's turns, and moves toward a wall.

    In these recordings a record holds the action that led to it, and one that is done begins an episode.
    """
    rays, sensor = (push_block.LOW_RAYS, 1) if name == "push-block" else (hallway.RAYS, 0)
    walls = nearest_wall_points(demo.records.observations[sensor][:, -rays.sensor.frame_shape[0] :], rays)
    ends = np.flatnonzero(demo.records.done)
    rows = ends[:-1][np.diff(ends) > decisions]
    game, turns, moves = in_open_space(name, len(rows)), [], []
    for _ in range(decisions):
        before, yaws, rows = game.arena.position[:, 0].copy(), game.yaw.copy(), rows + 1
        game.advance(Actions(np.zeros((len(rows), 0)), demo.actions.discrete[rows]))
        wall, next_wall = walls[rows - 1], walls[rows]
        turn = np.degrees(np.angle(next_wall * wall.conj()))
        move = ((game.arena.position[:, 0] - before) * (to_world(yaws) * wall).conj()).real / abs(wall)
        is_same_wall = abs(turn) < 45
        turns.append(np.array([turn, game.yaw - yaws])[:, is_same_wall & (game.yaw != yaws)])
        moves.append(np.array([abs(wall) - abs(next_wall), move])[:, is_same_wall & (abs(move) > 0.1)])
    return np.hstack(turns), np.hstack(moves)


def replay_errors(name, demo):
    """Return by what share the mock's turning and speed differ from each of a recording's."""
    if name.startswith("3dball"):
        pairs = replay_ball(name, demo)
    else:
        pairs = replay_pyramids(demo) if name == "pyramids" else replay_by_rays(name, demo)
    return [abs(mock - real) / np.maximum(abs(real), 1e-9) for real, mock in pairs]
