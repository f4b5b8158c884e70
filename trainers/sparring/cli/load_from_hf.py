"""Download a run from the Hugging Face Hub, without anything in it that could start a program."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.hub.load import load_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add every flag of `mlagents-load-from-hf`, and ours."""
    add = parser.add_argument
    add("--repo-id", required=True, metavar="USER/NAME", help="the repository")
    add("--local-dir", type=Path, default=Path(), metavar="DIR", help="the run goes to DIR/NAME (default: .)")
    add("--revision", metavar="NAME", help="a branch, tag or commit (default: the latest)")
    add("--force", action="store_true", help="if DIR/NAME exists, rename it to NAME-before-load")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Load."""
    return load_run(args.repo_id, args.local_dir.expanduser(), revision=args.revision, force=args.force)


def describe(result: dict[str, Any]) -> str:
    """Say where the run is, and what to type next."""
    lines = [f"Loaded {result['repo_id']} into {result['folder']}."]
    if result["moved_aside"]:
        lines.append(f"What was there is now in {result['moved_aside']}.")
    if result["evaluate"]:
        lines.append(f"To measure it: {result['evaluate']}")
    lines.append(
        f"To train on:   {result['resume']}" if result["resume"] else "It has no checkpoint to resume."
    )
    if not result["game"]:
        lines.append("Then press Play in the Unity editor, or add --env with your build of the game.")
    return "\n".join(lines)
