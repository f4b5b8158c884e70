"""The two pyproject.toml files: in step with each other, with the imports, and with the Pythons in CI."""

import ast
import sys

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import bootstrap
from tests.support.data import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest brings it

DISTRIBUTIONS = {"PIL": "pillow", "google": "protobuf", "grpc": "grpcio", "yaml": "pyyaml"}
"""Those whose name is not that of their module."""


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text("utf-8"))["project"]


WHOLE, BRIDGE = project("."), project("bridge")
EXTRAS = WHOLE["optional-dependencies"]


def names(*lists):
    return {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}


def imports(*packages):
    """Return the files that import each library, wherever in the file they do it."""
    found = {}
    for package in map(ROOT.joinpath, packages):
        for path in package.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
                modules += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
                for top in {module.partition(".")[0] for module in modules} - sys.stdlib_module_names:
                    name = canonicalize_name(DISTRIBUTIONS.get(top, top))
                    found.setdefault(name, set()).add(path.relative_to(package.parent).as_posix())
    return {name: files for name, files in found.items() if not name.startswith("sparring")}


def test_the_bridge_asks_for_what_the_whole_does_at_the_same_versions():
    assert set(BRIDGE["dependencies"]) < set(WHOLE["dependencies"])
    assert BRIDGE["optional-dependencies"].items() <= {name: EXTRAS[name] for name in ["gym"]}.items()
    for key in "requires-python", "license", "classifiers", "dynamic":
        assert BRIDGE[key] == WHOLE[key]
    assert (ROOT / "bridge/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_bridge_and_the_mocks_import_just_what_the_bridge_asks_for():
    found = imports("bridge/sparring_bridge", "mock_env/sparring_mock")
    assert found.pop("scipy") == {"sparring_mock/games/snake/room.py"}  # only for one option of one mock
    for name in names(BRIDGE["optional-dependencies"]["gym"]):
        assert all("farama" in file or "gym" in file for file in found.pop(name))
    assert found.keys() == names(BRIDGE["dependencies"])


def test_the_trainer_imports_only_what_is_asked_for():
    for_users = [lines for name, lines in EXTRAS.items() if name not in ("dev", "test")]
    assert imports("trainers/sparring").keys() <= names(WHOLE["dependencies"], *for_users)


def test_dev_has_every_extra_that_can_be_installed_with_the_others():
    assert {line for name in EXTRAS.keys() - {"mlagents"} for line in EXTRAS[name]} == set(EXTRAS["dev"])
    assert set(EXTRAS["classic"]) < set(EXTRAS["test"])


def test_nothing_asks_for_sparring_by_name():
    """It is not published, so pip would find nothing, or a stranger's package."""
    examples = [path.parent for path in ROOT.glob("examples/*/pyproject.toml")]
    for each in WHOLE, BRIDGE, *map(project, examples):
        wanted = names(each.get("dependencies", []), *each.get("optional-dependencies", {}).values())
        assert not [name for name in wanted if name.startswith("sparring")]


def test_every_python_that_is_claimed_is_tested_and_the_newest_on_every_system():
    claimed = [each.rpartition(" ")[2] for each in WHOLE["classifiers"] if "Python :: 3." in each]
    assert claimed == [f"3.{minor}" for minor in range(10, bootstrap.NEWEST_PYTHON[1] + 1)]
    workflow = yaml.safe_load((ROOT / ".github/workflows/tests.yml").read_bytes())
    matrix = workflow["jobs"]["quick"]["strategy"]["matrix"]
    assert sorted([*matrix["python"], *(each["python"] for each in matrix["include"])]) == claimed
    assert claimed[-1] in matrix["python"] and f"python={claimed[-1]} " in (ROOT / ".ci/run").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("system", "machine", "takes_numpy_2"),
    [
        ("darwin", "x86_64", False),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "x86_64", True),
    ],
)
def test_only_an_intel_mac_is_kept_to_numpy_1(system, machine, takes_numpy_2):
    bounds = [each for each in map(Requirement, WHOLE["dependencies"]) if each.name == "numpy"]
    platform = {"sys_platform": system, "platform_machine": machine}
    applying = [each.specifier for each in bounds if not each.marker or each.marker.evaluate(platform)]
    assert all("2.2" in each for each in applying) == takes_numpy_2
