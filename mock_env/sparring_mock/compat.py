"""A mock game behind the interface of `mlagents_envs`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sparring_bridge.compat import BaseEnv, SideChannel
from sparring_bridge.compat.exception import require_distinct_ids
from sparring_mock.local import GameEnvironment
from sparring_mock.registry import make_game


class MockEnvironment(BaseEnv):
    """Stands in for a `UnityEnvironment`."""

    def __init__(
        self,
        game: str,
        options: Mapping[str, object] | None = None,
        seed: int = 0,
        side_channels: Sequence[SideChannel] = (),
    ) -> None:
        require_distinct_ids(side_channels)
        super().__init__(GameEnvironment(make_game(game, options, seed), side_channels))
