"""Pushing a run: a copy is made in a temporary folder, and that is uploaded in one commit."""

from __future__ import annotations

import logging
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.inventory import behaviors_of
from sparring.hub.card import Agent, write_card
from sparring.hub.client import HubError, explaining_errors, open_hub, repo_name
from sparring.hub.copying import copy_run, write_configuration
from sparring.hub.layout import CONFIGURATION, Kind, kind_of, listed
from sparring.hub.records import portable_configuration
from sparring.settings import RunSettings, load_settings

if TYPE_CHECKING:
    from huggingface_hub import HfApi

log = logging.getLogger(__name__)


def push_run(
    local_dir: Path,
    repo_id: str,
    *,
    run_id: str | None = None,
    commit_message: str = "Push to Hub",
    configfile_name: str = CONFIGURATION,
    private: bool = False,
    preview: Path | None = None,
) -> dict[str, Any]:
    """Upload a run, and make its repository if there is none. With `preview`, only write it there."""
    repo_name(repo_id)
    if not commit_message.strip():
        raise HubError("--commit-message is empty. Give a few words, or leave it out.")
    if preview and preview.exists() and (preview.is_file() or any(preview.iterdir())):
        raise HubError(f"--preview {preview} is not empty. Give a new folder.")
    api = None if preview else open_hub()
    source = _find_run(local_dir, run_id)
    if not (source.path / configfile_name).is_file():
        raise HubError(
            f"{source.path} has no {configfile_name}. A trainer writes {CONFIGURATION}; mlagents-learn does "
            "so only as it ends. For another file in that folder, give --configfile-name."
        )
    settings = load_settings(source.path / configfile_name)[0]
    with tempfile.TemporaryDirectory(prefix="sparring-") as scratch:
        copy = RunFolder(Path(scratch))
        agents, left_out = _make_copy(source, copy, settings, run_id, repo_id)
        names = _files_in(copy.path)
        _require_no_home(copy.path, names)
        if left_out:
            log.info("Not shared: %s.", listed(left_out))
        if api:
            url, removed = _upload(api, copy, names, repo_id, commit_message, private)
        else:
            assert preview
            if private:
                log.warning("--private has no effect with --preview, which uploads nothing.")
            shutil.copytree(copy.path, preview, dirs_exist_ok=True)
            url, removed = None, []
    return {
        "repo_id": repo_id,
        "url": url,
        "preview": str(preview) if preview else None,
        "behaviors": {each.name: {"model": each.model, "mean_return": each.mean_return} for each in agents},
        "files": names,
        "left_out": left_out,
        "removed": removed,
    }


def _find_run(local_dir: Path, run_id: str | None) -> RunFolder:
    """As for `mlagents-push-to-hf`, the folder decides. The id helps only if the folder is no run."""
    places = [local_dir, *([local_dir / run_id, local_dir / "results" / run_id] if run_id else [])]
    for is_run in (lambda run: run.configuration.is_file(), lambda run: any(run.path.glob("*.onnx"))):
        if found := next(filter(is_run, map(RunFolder, places)), None):
            return found
    folders = local_dir, local_dir / "results", local_dir.parent
    runs = sorted({path.parent.as_posix() for each in folders for path in each.glob(f"*/{CONFIGURATION}")})
    raise HubError(
        f"There is no run in {local_dir}. Give --local-dir the run's folder, results/RUN_ID."
        + (f" There are: {listed(runs)}." if runs else "")
    )


def _files_in(folder: Path) -> list[str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts))


def _make_copy(
    source: RunFolder, copy: RunFolder, settings: RunSettings, run_id: str | None, repo_id: str
) -> tuple[list[Agent], list[str]]:
    """Return what the card says of each behavior, and the files that stay behind."""
    # A config may name behaviors that were never trained, and a run may lack its checkpoints.
    known = dict.fromkeys([*settings.behaviors, *behaviors_of(source)])
    trained = [name for name in known if source.files_of(name).model.is_file()]
    folders = {"", source.logs.name, *(source.files_of(name).stem for name in trained)}
    names = _files_in(source.path)
    shared = [n for n in names if kind_of(n) not in (None, Kind.CARD) and n.rpartition("/")[0] in folders]
    record = copy_run(source, shared, copy)
    trainer_types = {
        name: block.trainer_type if (block := settings.find_behavior(name)) else "ppo"
        for name in trained
        if copy.files_of(name).model.is_file()
    }
    if not trainer_types:
        raise HubError(
            f"{source.path} has no whole model, BEHAVIOR.onnx. Train until the run has saved one, or resume "
            "it and stop it with one Ctrl-C."
        )
    stored_id = re.split(r"[/\\]", settings.checkpoint_settings.run_id)[-1] or "ppo"
    write_configuration(copy, portable_configuration(settings, stored_id, "results"))
    agents = write_card(
        copy, trainer_types, record, re.split(r"[/\\]", run_id or "")[-1] or stored_id, repo_id
    )
    return agents, [name for name in names if name not in shared]


def _require_no_home(folder: Path, names: list[str]) -> None:
    """A last check, for a path where none is expected, such as in the name of a stat or a lesson."""
    home = Path.home()
    if home == home.parent:
        return
    plain = f"{home}{os.sep}"
    spellings = [each.encode() for each in (plain, plain.replace("\\", "\\\\"), plain.replace("\\", "/"))]
    for name in names:
        data = (folder / name).read_bytes()
        if any(each in data for each in spellings):
            raise HubError(
                f"Nothing was uploaded: {name} would show the path of your home folder, {home}. Take the "
                "path out of that file, or move the file out of the run."
            )


def _upload(
    api: HfApi, copy: RunFolder, names: list[str], repo_id: str, message: str, private: bool
) -> tuple[str, list[str]]:
    """Return the repository's address, and the files of an earlier push that this one removed."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    with explaining_errors(api, repo_id, writes=True):
        url = api.create_repo(repo_id, private=private or None, exist_ok=True)
        info = api.model_info(repo_id)
        if private and not info.private:
            raise HubError(
                f"Nothing was uploaded: {repo_id} exists and is public. Make it private in its settings, "
                "choose another --repo-id, or leave out --private."
            )
        # An earlier run's curves would mix with these, and its checkpoint could be the one that is resumed.
        stems = {name.removesuffix(".onnx") for name in names if "/" not in name and name.endswith(".onnx")}
        removed = [
            name
            for name in (each.rfilename for each in info.siblings or ())
            if name not in names and _is_replaced(name, stems)
        ]
        operations: list[Any] = [
            *(CommitOperationAdd(name, str(copy.path / name)) for name in names),
            *(CommitOperationDelete(name) for name in removed),
        ]
        api.create_commit(repo_id, operations, commit_message=message)
    if removed:
        log.info("Removed, and kept in the repository's history: %s.", listed(removed))
    return str(url), removed


def _is_replaced(name: str, behaviors: set[str]) -> bool:
    """Other behaviors' files stay, and so does whatever the user has added on the Hub."""
    if (kind := kind_of(name)) in (None, Kind.RECORDS, Kind.CARD):
        return kind is not None
    return re.sub(r"/.*|(\.best)?\.onnx(\.data)?$", "", name) in behaviors
