"""Upload a run to the Hugging Face Hub, with a model card. Player logs and local paths stay here."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.hub.layout import CONFIGURATION
from sparring.hub.push import push_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add every flag of `mlagents-push-to-hf`, and ours."""
    add = parser.add_argument
    add("--repo-id", required=True, metavar="USER/NAME", help="the repository; it is made if there is none")
    add("--local-dir", type=Path, default=Path(), metavar="DIR", help="the run's folder: results/RUN_ID")
    add("--run-id", metavar="ID", help="the run's name on the card; without --local-dir, the run in results")
    add("--commit-message", default="Push to Hub", metavar="TEXT", help="default: %(default)s")
    add("--configfile-name", default=CONFIGURATION, metavar="FILE", help="the run's config (%(default)s)")
    add("--private", action="store_true", help="make the repository private, and refuse a public one")
    add("--preview", type=Path, metavar="DIR", help="upload nothing, and write to this folder what would be")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Push."""
    return push_run(
        args.local_dir.expanduser(),
        args.repo_id,
        run_id=args.run_id,
        commit_message=args.commit_message,
        configfile_name=args.configfile_name,
        private=args.private,
        preview=args.preview and args.preview.expanduser(),
    )


def describe(result: dict[str, Any]) -> str:
    """Say what went where."""
    lines = [
        each["model"] + ("" if each["mean_return"] is None else f": mean return {each['mean_return']:.3f}")
        for each in result["behaviors"].values()
    ]
    count = len(result["files"])
    if result["preview"]:
        return "\n".join([*lines, f"Nothing was uploaded. The {count} files are in {result['preview']}."])
    return "\n".join([*lines, f"Pushed {count} files. Your model is at {result['url']}"])
