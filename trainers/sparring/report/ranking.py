"""The page of `sparring rank`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sparring.report.page import templates


def shares_by_pair(result: Mapping[str, Any]) -> dict[tuple[str, str], float]:
    """Return the share of the points that the first of each pair took."""
    shares = {(each["player"], each["opponent"]): each["share_of_points"] for each in result["matches"]}
    return shares | {(second, first): 1 - share for (first, second), share in shares.items()}


def ranking_page(result: Mapping[str, Any]) -> bytes:
    """Return the page. It fetches nothing."""
    ends = [end for player in result["players"] for end in player["interval"]]
    scale = {"low": min(ends), "span": max(max(ends) - min(ends), 1)}
    games = sum(each["wins"] + each["draws"] + each["losses"] for each in result["matches"])
    template = templates().get_template("ranking.html")
    page = template.render(**result, **scale, shares=shares_by_pair(result), games=games)
    return page.encode("utf-8", "replace")
