"""Loading a run: it is downloaded to a hidden folder, and only a safe copy of it is put in place."""

from __future__ import annotations

import itertools
import logging
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.latest import latest_checkpoints
from sparring.checkpoints.record import RunRecord
from sparring.hub.card import next_commands
from sparring.hub.client import HubError, explaining_errors, open_hub, repo_name
from sparring.hub.copying import copy_run, write_configuration
from sparring.hub.layout import CONFIGURATION, Kind, kind_of, listed
from sparring.hub.records import portable_configuration
from sparring.rollout.demonstrations import demo_paths
from sparring.settings import SettingsError, load_settings
from sparring.settings.run import EngineSettings, EnvSettings

if TYPE_CHECKING:
    from huggingface_hub import HfApi

log = logging.getLogger(__name__)


def load_run(
    repo_id: str, local_dir: Path, *, revision: str | None = None, force: bool = False
) -> dict[str, Any]:
    """Put a repository's run into `local_dir/NAME`. With `force`, a folder in its way is moved aside."""
    target = RunFolder(local_dir / repo_name(repo_id))
    _require_free(target.path, force)
    api = open_hub()
    with explaining_errors(api, repo_id, writes=False):
        info = api.model_info(repo_id, revision=revision)
    names = sorted(each.rfilename for each in info.siblings or ())
    wanted = [name for name in names if kind_of(name)]
    if not {Kind.MODEL, Kind.CHECKPOINT, Kind.OFFICIAL_CHECKPOINT} & set(map(kind_of, wanted)):
        raise HubError(f"{repo_id} is no ML-Agents run: it has no BEHAVIOR.onnx and no checkpoint.")
    local_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sparring-", dir=local_dir) as scratch:
        download, copy = (RunFolder(Path(scratch, name)) for name in ("download", "copy"))
        _download(api, repo_id, info.sha, wanted, download.path)
        record = copy_run(download, wanted, copy)
        _copy_configuration(download, copy, target, record)
        for name in (name for name in wanted if kind_of(name) is Kind.CARD):
            shutil.copyfile(download.path / name, copy.path / name)
        models = sorted(copy.path.glob("*.onnx"), key=lambda path: (path.stem.endswith(".best"), path.name))
        resumes = bool(latest_checkpoints(copy))
        if not (models or resumes):
            raise HubError(f"{repo_id} has no model or checkpoint that can be read. Nothing was written.")
        moved = _put_in_place(copy.path, target, force)
    if left_out := [name for name in names if name not in wanted and name != ".gitattributes"]:
        log.info("Not downloaded: %s.", listed(left_out))
    model = models[0].name if models else ""
    evaluate, resume = next_commands(local_dir.as_posix(), target.path.name, model, record)
    return {
        "repo_id": repo_id,
        "commit": info.sha,
        "folder": str(target.path),
        "models": [str(target.path / each.name) for each in models],
        "game": record.mock or record.gym,
        "evaluate": evaluate if models else None,
        "resume": resume if resumes else None,
        "left_out": left_out,
        "moved_aside": str(moved) if moved else None,
    }


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.is_file() or (path.is_dir() and any(path.iterdir()))


def _require_free(path: Path, force: bool) -> None:
    if _is_taken(path) and not (force and path.is_dir()):
        how = ", or add --force to move it aside" if path.is_dir() else ""
        raise HubError(f"{path} exists already, and was left as it is. Choose another --local-dir{how}.")


def _download(api: HfApi, repo_id: str, commit: str | None, names: list[str], folder: Path) -> None:
    """All files come from one commit, even if the owner pushes meanwhile."""
    with explaining_errors(api, repo_id, writes=False):
        for name in names:
            api.hf_hub_download(repo_id, name, revision=commit, local_dir=folder)


def _copy_configuration(download: RunFolder, copy: RunFolder, target: RunFolder, record: RunRecord) -> None:
    try:
        settings = load_settings(download.configuration)[0]
    except SettingsError as error:
        reason = str(error).replace(str(download.configuration), CONFIGURATION)
        reason = reason if download.configuration.is_file() else f"It has no {CONFIGURATION}."
        log.warning("To resume this run, you will have to give a config. %s", reason)
        return
    configuration = portable_configuration(settings, target.path.name, str(target.path.parent))
    if not (record.mock or record.gym):  # how many builds to start, and how, was for the owner's machine
        kept = {key: configuration["env_settings"][key] for key in ("seed", "num_areas")}
        configuration["env_settings"] = EnvSettings().model_dump(mode="json") | kept
        configuration["engine_settings"] = EngineSettings().model_dump(mode="json")
    write_configuration(copy, configuration)
    if any(map(demo_paths, settings.behavior_blocks().values())):
        log.warning("It learns from demonstrations, which are not shared. To resume, --set demo_path=FILE.")


def _put_in_place(copy: Path, target: RunFolder, force: bool) -> Path | None:
    """Return where the folder that was there has gone."""
    _require_free(target.path, force)  # again, since the download took a while
    moved = None
    if _is_taken(target.path):
        with target.locked():  # which refuses a run that is being trained
            suffixes = itertools.chain([""], (f"-{n}" for n in itertools.count(2)))
            places = (target.path.with_name(f"{target.path.name}-before-load{each}") for each in suffixes)
            moved = next(place for place in places if not place.exists())
        target.path.rename(moved)
    elif target.path.is_dir():
        target.path.rmdir()
    copy.rename(target.path)
    return moved
