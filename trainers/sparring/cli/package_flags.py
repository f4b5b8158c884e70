"""The flags that depend on the version of the Unity package."""

from __future__ import annotations

import argparse


def add_model_format_flag(parser: argparse.ArgumentParser, default: str) -> None:
    """Add `--model-format`. `default` says in words what is written without it."""
    parser.add_argument(
        "--model-format",
        choices=("standard", "legacy"),
        help=f"for Unity package 2.0 to 4.x, or for 1.x (default: {default})",
    )


def add_image_order_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--raw-image-order`."""
    parser.add_argument(
        "--raw-image-order",
        choices=("chw", "hwc"),
        help="how uncompressed images lie, if a git checkout of the package misstates its version",
    )


def read_channels_first(args: argparse.Namespace) -> bool | None:
    """Return what `--raw-image-order` says, if it was given."""
    return None if args.raw_image_order is None else args.raw_image_order == "chw"
