"""Every request to the Hugging Face Hub, with its failures put into plain words."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub import errors

from explorer.compat.hub_cache import absence_mark
from explorer.errors import ExplorerError, gigabytes, summarise
from explorer.models.checkpoint.meter import metered_bar
from explorer.own_files import free_space
from explorer.records.status import Report

_LISTING_TIMEOUT_SECONDS, _OPTIONAL_TIMEOUT_SECONDS = 15, 2
_MAKE_ROOM = "Free some space, or set HF_HOME to a folder on another disk."


def list_files(repo: str, revision: str | None, is_optional: bool = False) -> list[str]:
    """A machine without a network doesn't wait long for a list that the model can open without."""
    timeout = _OPTIONAL_TIMEOUT_SECONDS if is_optional else _LISTING_TIMEOUT_SECONDS
    with _plain_errors(repo):
        info = huggingface_hub.model_info(repo, revision=revision, timeout=timeout)
    return [file.rfilename for file in info.siblings or []]


def download(repo: str, revision: str | None, names: list[str], subject: str, report: Report) -> Path:
    """Bring the files into the cache, in order. Returns the folder that they are in."""
    fetch = partial(huggingface_hub.hf_hub_download, repo, revision=revision)
    with _plain_errors(repo):
        plans: list[Any] = [fetch(name, dry_run=True) for name in names]
        size = sum(plan.file_size for plan in plans if plan.will_download)
        _check_room(repo, size)
        bar = metered_bar(subject, size, report)
        paths = [fetch(name, tqdm_class=bar) for name in names]
    return Path(str(paths[-1])).parents[names[-1].count("/")]


def is_known(snapshot: Path, name: str) -> bool:
    """Whether the cache has this file or folder, or knows that the repository doesn't."""
    return (snapshot / name).exists() or absence_mark(snapshot, name).exists()


def note_absence(snapshot: Path, name: str) -> None:
    """As the hub's client does when it is refused a file."""
    with suppress(OSError):
        absence_mark(snapshot, name).parent.mkdir(parents=True, exist_ok=True)
        absence_mark(snapshot, name).touch()


def stored_tensors(repo: str, revision: str, file: str) -> dict[str, tuple[list[int], str]]:
    """Shapes and dtypes from the remote files' headers, without downloading the weights."""
    with _plain_errors(repo):
        if file == "model.safetensors":  # or its shards
            headers = [*huggingface_hub.get_safetensors_metadata(repo, revision=revision).files_metadata.values()]
        else:
            headers = [huggingface_hub.parse_safetensors_file_metadata(repo, file, revision=revision)]
    return {name: (tensor.shape, tensor.dtype) for header in headers for name, tensor in header.tensors.items()}


def _check_room(repo: str, size: int) -> None:
    cache = Path(huggingface_hub.constants.HF_HUB_CACHE).absolute()
    if size > (free := free_space(cache)):
        raise ExplorerError(
            f"{repo} needs {gigabytes(size)}, and the disk of {cache} has {gigabytes(free)} free. {_MAKE_ROOM}"
        )


@contextmanager
def _refusals_unwrapped() -> Iterator[None]:
    """The client reports most of the hub's refusals as a lack of connection."""
    try:
        yield
    except errors.LocalEntryNotFoundError as error:
        if isinstance(error.__cause__, errors.HfHubHTTPError):
            raise error.__cause__ from None
        raise


@contextmanager
def _plain_errors(repo: str) -> Iterator[None]:
    host = httpx2.URL(huggingface_hub.constants.ENDPOINT).host
    try:
        with _refusals_unwrapped():
            yield
    except errors.GatedRepoError as error:
        raise ExplorerError(f"{repo} is gated. Accept its terms on {host}, then run `hf auth login`.") from error
    except errors.RevisionNotFoundError as error:
        raise ExplorerError(f"{repo} has no such revision. Give a branch, a tag or a commit.") from error
    except (errors.NotASafetensorsRepoError, errors.SafetensorsParsingError) as error:
        raise ExplorerError(f"{repo} has no readable safetensors file. Leave out --stored.") from error
    except errors.HfHubHTTPError as error:
        if error.response.status_code == 403 and huggingface_hub.get_token():
            raise ExplorerError(
                f"{host} refuses your token access to {repo}. If it is gated, accept its terms there, and let the "
                "token read gated repositories in its settings."
            ) from error
        if error.response.status_code in (401, 403, 404):
            raise ExplorerError(
                f"There is no folder named {repo}, and {host} has no such model that you can read. "
                "Check the spelling; for a private model, run `hf auth login`."
            ) from error
        raise ExplorerError(f"{host} answered {error.response.status_code} for {repo}. Try again later.") from error
    except errors.OfflineModeIsEnabled as error:
        raise ExplorerError(
            f"{repo} isn't fully in the local cache, and HF_HUB_OFFLINE is set. Unset it, or give a model's folder."
        ) from error
    except (httpx2.TransportError, errors.LocalEntryNotFoundError, errors.DryRunError) as error:
        raise ExplorerError(
            f"Can't reach {host}, and {repo} isn't fully in the local cache. "
            "Check the network or HTTPS_PROXY, or give a model's folder."
        ) from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ExplorerError(f"The disk filled up while {repo} was downloading. {_MAKE_ROOM}") from error
        raise ExplorerError(
            f"Can't save {repo} in the cache ({summarise(error)}). Set HF_HOME to a folder that you can write to."
        ) from error
