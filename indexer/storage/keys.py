"""How state is named: by its window first, so that deleting a document can find it."""

import hashlib

PREFIX = "prefix"  # stands in for a window's key in the name of the prompt prefix's state
PROBE = "probe"  # and in that of a value that tells whether two processes share a store


def window_key(tenant: str, passage: str) -> str:
    """Tenants share no state: finding it loaded would tell one what another has stored."""
    return hashlib.sha256(f"{tenant}:{passage}".encode()).hexdigest()[:32]


def state_key(window: str, state_kind: str) -> str:
    return f"{window}-{state_kind}"


def window_of(state: str) -> str:
    return state.partition("-")[0]
