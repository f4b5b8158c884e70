"""Compiling the Unity package against the declarations in `api`, and talking to the harness."""

import contextlib
import json
import math
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.data import ROOT

PACKAGE, WINDOW, HERE = ROOT / "unity_stubs", ROOT / "unity_window", Path(__file__).parent
INFERENCE = {2: "Unity.Barracuda", 3: "Unity.Sentis", 4: "Unity.InferenceEngine"}
INPUTS = {
    "old": ["ENABLE_LEGACY_INPUT_MANAGER"],
    "new": ["ENABLE_INPUT_SYSTEM"],
    "both": ["ENABLE_LEGACY_INPUT_MANAGER", "ENABLE_INPUT_SYSTEM"],
    "new, not installed": ["ENABLE_INPUT_SYSTEM"],
}


class Variant(NamedTuple):
    """One Unity project."""

    ml_agents: str
    unity: int
    input: str

    @property
    def packages(self):
        has_input_system = self.input in ("new", "both")
        return {
            "com.unity.ml-agents": self.ml_agents,
            **({"com.unity.inputsystem": "1.7.0"} if has_input_system else {}),
        }

    @property
    def defines(self):
        return INPUTS[self.input] + ["UNITY_6000_0_OR_NEWER"] * (self.unity >= 6000)

    def __str__(self):
        return f"ML-Agents {self.ml_agents}, Unity {self.unity}, {self.input} input"


def numbers(version):
    return tuple(map(int, version.partition("-")[0].split(".")))


def newest(root, pattern):
    """The match of the highest version, which is its name at the first `*`. As text, 9 is above 10."""
    place = len(Path(root).parts) + pattern.split("/").index("*")
    return max(Path(root).glob(pattern), key=lambda path: numbers(path.parts[place]), default=None)


class Dotnet:
    def __init__(self):
        root = os.environ.get("DOTNET_ROOT") or Path(shutil.which("dotnet") or "absent").resolve().parent
        self._compiler = newest(root, "sdk/*/Roslyn/bincore/csc.dll")
        if not self._compiler:
            pytest.skip("needs the .NET SDK; put dotnet on the PATH, or set DOTNET_ROOT")
        self.program = shutil.which("dotnet", path=root)
        self._framework = newest(root, "packs/Microsoft.NETCore.App.Ref/*/ref/net*")
        self.environment = {
            **os.environ,
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "DOTNET_EnableDiagnostics": "0",
        }

    def compile(self, output, sources, references=(), defines=(), flags=()):
        lines = ["-nologo", "-nostdlib", "-langversion:9", "-warn:4", "-warnaserror", f'-out:"{output}"']
        lines += [f"-target:{'exe' if output.stem == 'Harness' else 'library'}", *flags]
        lines += [f'-reference:"{path}"' for path in (*self._framework.glob("*.dll"), *references)]
        lines += [*(f"-define:{name}" for name in defines), *(f'"{path}"' for path in sources)]
        output.with_suffix(".rsp").write_text("\n".join(lines), "utf-8")
        # Starting the compiler costs far more than these files do, so it stays for a few seconds.
        command = [self.program, self._compiler, "-shared", "-keepalive:10", "-noconfig"]
        command.append(f"@{output.with_suffix('.rsp')}")
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return output

    def make_runnable(self, program):
        framework = {
            "name": "Microsoft.NETCore.App",
            "version": self._framework.name.removeprefix("net") + ".0",
        }
        program.with_suffix(".runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": framework}}), "utf-8"
        )


def own_sources(definition):
    """The scripts of an assembly definition: those below it that no other claims."""
    nested = [other.parent for other in definition.parent.rglob("*.asmdef") if other != definition]
    return [
        path for path in sorted(definition.parent.rglob("*.cs")) if not any(map(path.is_relative_to, nested))
    ]


class Project:
    """Each assembly sees only what its definition names, under the defines that Unity would work out."""

    def __init__(self, dotnet, variant, folder, package=PACKAGE):
        self._dotnet, self._folder, self._package, self._built = dotnet, folder, package, {}
        major = numbers(variant.ml_agents)[0]
        declared = {"UnityEngine": "UnityEngine", "UnityEditor": "UnityEditor", INFERENCE[major]: "inference"}
        declared |= (
            {"Unity.InputSystem": "Unity.InputSystem"} if "com.unity.inputsystem" in variant.packages else {}
        )
        for name, source in {**declared, "Unity.ML-Agents": "Unity.ML-Agents"}.items():
            self._build(
                name,
                (HERE / "api" / source).glob("*.cs"),
                self._built,
                [*variant.defines, f"ML_AGENTS_{major}"],
            )

        for path in (
            package / "Runtime/Logic/Sparring.Logic.asmdef",
            package / "Runtime/Sparring.asmdef",
            package / "Editor/Sparring.Editor.asmdef",
            WINDOW / "Editor/Logic/Sparring.Train.Logic.asmdef",
            WINDOW / "Editor/Sparring.Train.asmdef",
        ):
            definition = json.loads(path.read_bytes())
            references = definition["references"]
            if not definition.get("noEngineReferences"):
                references += ["UnityEngine"] + ["UnityEditor"] * (
                    definition.get("includePlatforms") == ["Editor"]
                )
            defines = [
                each["define"]
                for each in definition.get("versionDefines", [])
                if numbers(variant.packages.get(each["name"], "0")) >= numbers(each["expression"])
            ]
            self._build(
                definition["name"],
                own_sources(path),
                references,
                variant.defines + defines,
                documented=True,
            )
        in_game = [name for name in self._built if "Editor" not in name and "Train" not in name]
        self._build(
            "Assembly-CSharp", (package / "Samples~").rglob("*.cs"), in_game, variant.defines, documented=True
        )
        dotnet.make_runnable(
            self._build("Harness", (HERE / "harness").glob("*.cs"), self._built, variant.defines)
        )

    def _build(self, name, sources, references, defines, documented=False):
        present = [
            self._built[each] for each in references if each in self._built
        ]  # Unity skips the rest too
        flags = [f'-doc:"{self._folder / name}.xml"'] * documented
        self._built[name] = self._dotnet.compile(
            self._folder / f"{name}.dll", sources, present, defines, flags
        )
        return self._built[name]

    @contextlib.contextmanager
    def talk(self, scenario, folder=None, **given):
        """Yield a function that answers the last question and returns the next; and the first question."""
        command = [self._dotnet.program, self._built["Harness"], self._package, scenario]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            command,
            **pipes,
            encoding="utf-8",
            errors="replace",
            env=self._dotnet.environment,
            cwd=folder or self._folder,
        ) as process:

            def answer(reply):
                print(json.dumps(_plain(reply)), file=process.stdin, flush=True)
                # A trainer that the window starts prints there too.
                line = next((each for each in process.stdout if each.startswith("?")), None)
                assert line, "the harness ended; its error is above"
                return json.loads(line[1:])

            process.stdout.readline()
            try:
                yield answer, answer(given)
            finally:
                process.kill()

    def ask(self, scenario, **given):
        with self.talk(scenario, **given) as (_, result):
            return result


def _plain(value):
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
