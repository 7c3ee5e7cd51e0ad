"""What a parser gives back, and how it refuses."""

from typing import NamedTuple

DAMAGED = "is truncated or damaged. Download or export it again."
ENCRYPTED = "is encrypted. Save a copy without the password or DRM, and add that."
UNSUPPORTED = (
    "is in a format that cannot be read ({}). Save it as PDF, DOCX, XLSX, PPTX, HTML or plain text."
)


class Extracted(NamedTuple):
    text: str
    warnings: list[str]


class Unreadable(Exception):
    """The cause and the remedy, worded to follow the file's name."""
