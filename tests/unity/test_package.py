"""The package as a Unity project sees it."""

import hashlib
import json
import re

import numpy as np
import pytest

import sparring
from sparring_bridge.arousal.model import SHIPPED_MODEL
from sparring_mock.games.hummingbird.generate import generate_island
from sparring_mock.games.hummingbird.island import read_island
from tests.unity.csharp import PACKAGE, WINDOW, Variant, newest
from tests.unity.scene import Scene

ENGINES = ("2.0.1", 2021), ("3.0.0", 6000), ("4.0.0", 6000)
VARIANTS = [Variant(*engine, kind) for engine in ENGINES for kind in ("old", "new")]
VARIANTS += [Variant("2.3.0-exp.3", 2022, "both"), Variant("3.0.0-exp.1", 2022, "new, not installed")]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_each_variant_compiles_without_a_warning_and_reads_the_keyboard(variant, project_for):
    with Scene(project_for(variant), "Gravity Run/Scene To Play", keyboard=True, probe=True) as scene:
        heights = [
            scene.answer({"keys": ["Space"] * (step == 21)})["probe"]["position"][1] for step in range(45)
        ]
    assert heights[20] == pytest.approx(-2.2824)
    assert heights[-1] == pytest.approx(-2.2824 if "not installed" in variant.input else 2.2624)


def test_the_newest_sdk_is_used(tmp_path):
    for version in "9.0.305", "10.0.100-rc.2", "8.0.414":
        (tmp_path / "sdk" / version / "Roslyn").mkdir(parents=True)
    assert newest(tmp_path, "sdk/*/Roslyn").parent.name == "10.0.100-rc.2"


def assets(package):
    """What Unity imports. It skips a folder whose name ends in ~, until a sample is copied out of it."""
    return [
        path
        for path in sorted(package.rglob("*"))
        if path.suffix != ".meta" and not path.name.endswith("~") and "Install~" not in path.parts
    ]


@pytest.mark.parametrize("package", [PACKAGE, WINDOW], ids=["games", "window"])
def test_every_asset_has_a_meta_file_with_a_guid_of_its_own(package):
    guids, package_name = {}, json.loads((package / "package.json").read_bytes())["name"]
    for path in assets(package):
        name, meta = path.relative_to(package).as_posix(), path.with_name(f"{path.name}.meta")
        suggested = hashlib.sha256(f"{package_name}/{name}".encode()).hexdigest()[:32]
        assert meta.exists(), f"Copy a like file's .meta to {name}.meta, with the guid {suggested}."
        text = meta.read_text("utf-8")
        guids[name] = re.match(r"fileFormatVersion: 2\nguid: ([0-9a-f]{32})\n", text)[1]
        assert ("folderAsset: yes" in text) == path.is_dir() and ("MonoImporter" in text) == (
            path.suffix == ".cs"
        )
    assert len(set(guids.values())) == len(guids) == len(list(package.rglob("*.meta")))


def test_the_window_is_a_package_of_its_own_that_adds_nothing_to_a_build():
    manifest = json.loads((WINDOW / "package.json").read_bytes())
    assert manifest["version"] == sparring.__version__
    assert list(manifest["dependencies"]) == ["com.unity.ml-agents"]
    assert {path.suffix for path in assets(WINDOW) if path.is_file()} == {".cs", ".asmdef", ".json"}
    assert all(path.is_relative_to(WINDOW / "Editor") for path in WINDOW.rglob("*.cs"))
    platforms = [json.loads(path.read_bytes())["includePlatforms"] for path in WINDOW.rglob("*.asmdef")]
    assert platforms == [["Editor"]] * 2


def test_each_component_is_in_a_file_of_its_name_as_unity_requires():
    bases = "MonoBehaviour|Agent|SteppedAgent|SensorComponent|HandEmpathyAgent"
    found = {
        path.stem: re.findall(rf"class (\w+) : (?:{bases})\b", path.read_text("utf-8"))
        for path in PACKAGE.rglob("*.cs")
    }
    components = {stem: names for stem, names in found.items() if names}
    assert len(components) > 8 and all(names == [stem] for stem, names in components.items())


def test_the_manifest_the_model_and_the_island_are_those_of_the_python_side():
    manifest = json.loads((PACKAGE / "package.json").read_bytes())
    assert manifest["version"] == sparring.__version__
    assert manifest["dependencies"]["com.unity.ml-agents"] == ENGINES[0][0]  # 2.0.0 fails on Apple silicon
    assert all((PACKAGE / sample["path"]).is_dir() for sample in manifest["samples"])
    assert (
        PACKAGE / "Runtime/Resources/Sparring/HandEmpathy.onnx"
    ).read_bytes() == SHIPPED_MODEL.read_bytes()
    shipped, generated = read_island(PACKAGE / "Editor/Island"), generate_island(0)
    for part in "plants", "obstacles", "obstacle_radii":
        np.testing.assert_allclose(getattr(shipped, part), getattr(generated, part), atol=1e-4)
