"""Talks to the Hugging Face Hub. Runs in a worker, so the window never opens a connection."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

import httpx2
import keyring
from huggingface_hub import HfApi, constants, get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.errors import GatedRepoError
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from keyring.errors import KeyringError

from backend.errors import ParlourError
from backend.models.hub.requests import Repository

SILENCE_SECONDS = 10
MOST_RESULTS = 30
KEYRING_ENTRY = ("parlour", "huggingface")


class RemoteFile(NamedTuple):
    repo: str
    name: str
    url: str
    size: int
    digest: str  # SHA-256 for a large file, git's SHA-1 for a small one


class Listing(NamedTuple):
    repo: str
    commit: str
    sizes: dict[str, int | None]


@contextmanager
def plain_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except httpx2.TransportError:
        raise ParlourError(
            "Hugging Face cannot be reached. Check your connection, then try again."
        ) from None
    except httpx2.HTTPError as error:
        status = getattr(getattr(error, "response", None), "status_code", 0)
        if isinstance(error, GatedRepoError):
            why = "is gated. Accept its terms on Hugging Face, then enter a token under Models."
        elif status in (401, 404):
            why = "was not found on Hugging Face. Check the name; a private one needs a token."
        elif status == 403:
            why = "was refused by the server. Try another model."
        elif status == 429:
            why = "must wait: Hugging Face is limiting requests. Try again in a few minutes."
        else:
            why = f"failed on Hugging Face's side (status {status}). Try again later."
        raise ParlourError(f"{subject} {why}") from None


class Hub:
    @cached_property
    def token(self) -> str | None:
        """None leaves it to HF_TOKEN or `hf auth login`."""
        with suppress(KeyringError):
            return keyring.get_password(*KEYRING_ENTRY)
        return None

    def listing(self, repo: str) -> Listing:
        with plain_errors(repo):
            info = HfApi(token=self.token).model_info(
                repo, files_metadata=True, timeout=SILENCE_SECONDS
            )
        return Listing(repo, info.sha or "main", {f.rfilename: f.size for f in info.siblings or ()})

    def search(self, text: str) -> list[Repository]:
        """Searches the Hub. Its own `list_models` takes 23 seconds to find that it is offline."""
        query = {
            "search": text,
            "filter": "gguf",
            "sort": "downloads",
            "limit": MOST_RESULTS,
            "expand": ["gated", "downloads"],
        }
        url = f"{constants.ENDPOINT}/api/models?{urlencode(query, doseq=True)}"
        found: list[Repository] = []
        with plain_errors("The search"):
            while url.startswith(f"{constants.ENDPOINT}/") and len(found) < MOST_RESULTS:
                headers = build_hf_headers(token=self.token)
                page = (
                    get_session()
                    .get(url, headers=headers, timeout=SILENCE_SECONDS)
                    .raise_for_status()
                )
                found += (
                    Repository(r["id"], r.get("downloads") or 0, bool(r.get("gated")))
                    for r in page.json()
                )
                url = page.links.get("next", {}).get("url", "") if page.json() else ""
        return found[:MOST_RESULTS]

    def read(self, file: RemoteFile, start: int, size: int) -> bytes:
        data = bytearray()
        with plain_errors(file.repo), self.stream(file, start, start + size - 1) as response:
            skip = 0 if response.status_code == 206 else start  # it ignored the range
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) >= skip + size:
                    break
        return bytes(data[skip : skip + size])

    def file(self, listing: Listing, name: str) -> RemoteFile:
        url = hf_hub_url(listing.repo, name, revision=listing.commit)
        with plain_errors(listing.repo):
            found = get_hf_file_metadata(url, token=self.token, timeout=SILENCE_SECONDS)
        if found.size is None or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", found.etag or ""):
            raise ParlourError(f"The server gave no size or checksum for {name}. Try again later.")
        return RemoteFile(listing.repo, name, url, found.size, found.etag or "")

    @contextmanager
    def stream(
        self, file: RemoteFile, start: int, last: int | None = None
    ) -> Iterator[httpx2.Response]:
        # The client drops the token when a redirect leaves the Hub.
        headers = build_hf_headers(token=self.token) | {"Accept-Encoding": "identity"}
        if start or last:
            headers["Range"] = f"bytes={start}-{min(last, file.size - 1) if last else ''}"
        with get_session().stream(
            "GET", file.url, headers=headers, timeout=SILENCE_SECONDS, follow_redirects=True
        ) as response:
            yield response.raise_for_status()
