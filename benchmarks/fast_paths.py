"""What each fast path gains alone: PPO's steps per second with all of them, against all but that one.

Run nothing else meanwhile.

python benchmarks/fast_paths.py
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from runs import free_port, measure, sparring_output

PATHS = (
    "written-out gradients",
    "NumPy acting",
    "one-vector Adam",
    "critic while the game runs",
    "private gRPC",
    "busy waiting",
)
_ONLY_ON_THE_WIRE = PATHS[3:]
_PERIOD = 12_000  # the config's buffer


def switch_off(path: str) -> None:
    """Put the plain way in one fast path's place."""
    import torch

    from sparring.networks import adam, fast_paths
    from sparring.run import trainer, updaters
    from sparring_bridge.wire import completion_queue

    def torch_step(self: adam.Adam, learning_rate: float) -> torch.Tensor:
        if not hasattr(self, "plain"):
            self.plain = torch.optim.Adam(self.parameters, fused=True)
        self.plain.param_groups[0]["lr"] = learning_rate
        norm = torch.nn.utils.get_total_norm([each.grad for each in self.parameters])
        self.plain.step()
        self.plain.zero_grad(set_to_none=False)
        return norm

    fast_paths.WRITTEN_OUT_GRADIENTS = path != "written-out gradients"
    fast_paths.NUMPY_ACTING = path != "NumPy acting"
    if path == "one-vector Adam":
        adam.Adam.step = torch_step
    if path == "critic while the game runs":
        trainer.StagedUpdater = updaters.Updater
    if path == "private gRPC":
        os.environ["SPARRING_GRPC"] = "public"
    if path == "busy waiting":
        completion_queue.BUSY_WAIT_SECONDS = 0


def compare(name: str, place: list[str], periods: int, rounds: int, folder: Path) -> None:
    """Take turns, so that a change in the machine's speed falls on all alike."""
    paths = ["", *(path for path in PATHS if "--mock=reach" not in place or path not in _ONLY_ON_THE_WIRE)]
    rates: dict[str, list[float]] = {path: [] for path in paths}
    for seed in range(1, rounds + 1):
        for path in paths:
            flags = f"--seed={seed}", f"--base-port={free_port()}", "--torch-device=cpu", "--force"
            learn = "learn", folder / "small.yaml", *place, *flags, f"--set=max_steps={periods * _PERIOD}"
            run = measure(
                [sys.executable, __file__, "--without", path, *learn],
                folder / "run",
                "Reach",
                _PERIOD,
                "Policy/Entropy",
            )
            rates[path].append(run.steps_per_second)
    fastest = rates.pop("")
    print(f"{name}: {statistics.median(fastest):,.0f} steps/s")
    for path, slower in rates.items():
        gains = [fast / slow - 1 for fast, slow in zip(fastest, slower, strict=True)]
        print(
            f"  {path}: {statistics.median(gains):+.0%} ({min(gains):+.0%} to {max(gains):+.0%})", flush=True
        )


def main() -> None:
    """Measure `reach` with the config `small`: in process, over the wire, and taking 2 ms a step."""
    if sys.argv[1:2] == ["--without"]:
        from sparring.cli import main as sparring

        switch_off(sys.argv[2])
        sys.exit(sparring(sys.argv[3:]))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)  # where the builds find their game
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "small.yaml").write_text(sparring_output("config", "small", "--mock=reach"), "utf-8")
        compare("In process", ["--mock=reach", "--option=agents=12"], 5, rounds, folder)
        for title, game, periods in (
            ("Over the wire", "reach", 4),
            ("2 ms a step", "waiting_game:Reach2ms", 3),
        ):
            build = sparring_output(
                "mock", game, "--option=agents=12", "--write-build", folder / str(periods)
            )
            compare(title, [f"--env={build.strip()}"], periods, rounds, folder)


if __name__ == "__main__":
    main()
