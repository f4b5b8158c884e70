"""Making a plugin look installed."""

from pathlib import Path


def install(monkeypatch, entry_points, name="example"):
    """Lay down the record that pip would, given the text of its entry_points.txt. Return its folder."""
    (record := Path("site", f"{name}-0.dist-info").absolute()).mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {name}\nVersion: 0\n", "utf-8")
    (record / "entry_points.txt").write_text(entry_points, "utf-8")
    monkeypatch.syspath_prepend(record.parent)
    return record.parent
