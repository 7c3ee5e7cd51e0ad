"""The web page's files, and the audit as a page of its own."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

STATIC = Path(__file__).with_name("static")


def import_map(urls: Mapping[str, str]) -> str:
    """Scripts import one another as "#name", so they can be served or embedded as they are."""
    return json.dumps({"imports": {f"#{name}": url for name, url in urls.items()}})


def content_hash(text: str) -> str:
    """Allows an inline script or style in a Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
