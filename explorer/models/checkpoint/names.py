"""What a user typed for a model on the hub, as a repository and a revision."""

import re
from urllib.parse import unquote, urlsplit

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from explorer.errors import ExplorerError
from explorer.models.checkpoint.health import refuse_other_formats

_ADDRESS = re.compile(r"(https?://)?(www\.)?(huggingface\.co|hf\.co)/", re.IGNORECASE)
_PAGE = re.compile(
    r"(?P<repo>[^/]+(/[^/]+)??)"
    r"(/(?P<kind>tree|blob|resolve|raw|commits?)/(?P<revision>refs/pr/\d+|[^/]+)(/(?P<path>.+))?|/discussions.*)?"
)


def repository(name: str, revision: str | None) -> tuple[str, str | None]:
    repo = name.rstrip("/")
    if address := _ADDRESS.match(name):
        repo, revision = _from_address(name, urlsplit("/" + name[address.end() :]).path.strip("/"), revision)
    try:
        validate_repo_id(repo)
    except HFValidationError as error:
        raise ExplorerError(
            f"{name!r} is neither a folder nor a model's name, such as openai-community/gpt2. Check the spelling."
        ) from error
    return repo, revision


def _from_address(address: str, path: str, revision: str | None) -> tuple[str, str | None]:
    page = _PAGE.fullmatch(path)
    if page is None or path.split("/")[0] in ("datasets", "spaces", "collections", "papers", "docs"):
        raise ExplorerError(f"{address} isn't a model's page. Give one such as huggingface.co/openai-community/gpt2.")
    if inside := page["path"]:
        refuse_other_formats(page["repo"], [inside])
        if "/" in inside or page["kind"] == "tree":
            raise ExplorerError(f"{address} is a folder inside a repository. Download it, and give its local path.")
    return page["repo"], revision or (page["revision"] and unquote(page["revision"]))
