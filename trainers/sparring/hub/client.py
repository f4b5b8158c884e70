"""Reaching the Hub through huggingface_hub, and putting its errors into one message."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sparring.files import is_safe_name
from sparring_bridge import SparringError

if TYPE_CHECKING:
    from huggingface_hub import HfApi

_LOG_IN = "'hf auth login', or set HF_TOKEN"
_PART = r"\w([\w.-]{0,94}\w)?"


class HubError(SparringError):
    """A run that cannot be pushed or loaded."""


def repo_name(repo_id: str) -> str:
    """Return the part after the owner, which also names a loaded run's folder."""
    name = repo_id.partition("/")[2]
    if not (re.fullmatch(f"{_PART}/{_PART}", repo_id, re.ASCII) and is_safe_name(name)):
        raise HubError(
            f"--repo-id is {repo_id!r}. Write it as USER/NAME, such as alice/ppo-Huggy, in letters, digits, "
            "-, _ and dots."
        )
    return name


def open_hub() -> HfApi:
    """Return a client for `HF_ENDPOINT`, or else huggingface.co, with the user's own login."""
    if importlib.util.find_spec("huggingface_hub") is None:
        raise HubError("This command needs huggingface_hub. Install Sparring's 'hub' extra.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # it is read on import
    from huggingface_hub import HfApi

    return HfApi()


@contextlib.contextmanager
def explaining_errors(api: HfApi, repo_id: str, *, writes: bool) -> Iterator[None]:
    """Raise what goes wrong in a block of calls to the Hub as a `HubError`, with the Hub's own reason."""
    try:
        yield
    except SparringError:
        raise
    except Exception as error:  # each major version has another HTTP library, and passes its errors on
        doing = f"push to {repo_id} on" if writes else f"load {repo_id} from"
        raise HubError(f"Cannot {doing} {api.endpoint}. {_explain(error, repo_id, writes)}") from error


def _explain(error: BaseException, repo_id: str, writes: bool) -> str:
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RevisionNotFoundError

    if isinstance(error.__cause__, HfHubHTTPError):  # a refused download or upload comes wrapped
        error = error.__cause__
    if not isinstance(error, HfHubHTTPError) or error.response is None:
        return f"{str(error).strip() or type(error).__name__}\nCheck the connection, and try again."
    status = error.response.status_code
    if isinstance(error, GatedRepoError):
        advice = f"Its owner limits access. Ask for it on its page, and log in ({_LOG_IN})."
    elif isinstance(error, RevisionNotFoundError):
        advice = "It has no such branch, tag or commit. Check --revision."
    elif status not in (401, 403, 404):
        advice = "Try again later."
    elif writes:
        advice = (
            f"If that is about your rights, log in with a token that may write ({_LOG_IN}), and check that "
            f"'{repo_id.partition('/')[0]}' is your user name or one of your organizations."
        )
    else:
        advice = f"Check --repo-id. If it is private, or your token is out of date, log in ({_LOG_IN})."
    reason = " ".join((error.server_message or "").split())
    return f"The Hub answers {status}{f': {reason!r}' if reason else ''}. {advice}"
