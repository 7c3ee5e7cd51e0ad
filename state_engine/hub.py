"""Downloads from the Hugging Face Hub, and finishes a download that was interrupted."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from state_engine.errors import ModelError


def download(
    name: str, revision: str | None, patterns: Sequence[str], needed: Sequence[str] = ()
) -> Path:
    """Gives the snapshot's folder. One that is here keeps its commit, so its state stays valid.

    Only the Hub's list of a commit's files shows that none is missing, and a cache that another
    program filled can lack that list. With no network to get it, the `needed` files must be there.
    """
    fetch = partial(
        hub.snapshot_download,
        name,
        allow_patterns=list(patterns),
        ignore_patterns="[!0-9]*/*",  # of the subfolders, only an embedder's, such as 1_Pooling
    )
    try:
        try:
            folder = Path(fetch(revision=revision, local_files_only=True))
            if _is_listed(name, folder):
                return folder
            revision = folder.name
        except errors.IncompleteSnapshotError as incomplete:
            revision = Path(incomplete.snapshot_path).name
        except errors.LocalEntryNotFoundError:
            pass
        folder = Path(fetch(revision=revision))
    except Exception as error:  # a transfer that breaks off raises its own library's errors
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"Cannot get the model '{name}': {cause}\n"
            "Check the name, the network and the disk. If the model is gated, as Gemma is, accept "
            f"its licence at https://huggingface.co/{name} and set HF_TOKEN. "
            "--model also takes a folder."
        ) from error
    # The cache also notes the files that a model was found not to have.
    cached = partial(hub.try_to_load_from_cache, name, revision=folder.name)
    if (missing := [file for file in needed if not cached(file)]) and not _is_listed(name, folder):
        raise ModelError(
            f"The download of '{name}' lacks {missing[0]}, and the Hub cannot be reached. "
            "Run this once with a network, or give the model's folder."
        )
    return folder


def _is_listed(name: str, snapshot: Path) -> bool:
    try:
        return bool(hub.get_cached_repo_tree(name, revision=snapshot.name))
    except errors.CachedRepoTreeNotFoundError:
        return False
