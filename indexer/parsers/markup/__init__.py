"""Formats that mark their structure up: office files, HTML and EPUB."""

import re

from indexer.parsers.file import File, Format

_HTML_SUFFIXES = (".htm", ".html", ".xhtml")
_HTML_START = re.compile(
    r"^(?:\s++|<\?xml[^>]*+>|<!--.*?-->){0,1000}+"
    r"<(?:!doctype\s++html|html|head|body)(?:\s[^>]*+)?>\s*+<",
    re.IGNORECASE | re.DOTALL,
)
_HTML_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]{0,100}+[\s/>]")
OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # also wraps a DOCX that has a password
RTF_SIGNATURE = b"{\\rtf1"


def _is_epub(file: File) -> bool:
    return "meta-inf/container.xml" in file.zip_parts


def _is_docx(file: File) -> bool:
    return any(part.startswith("word/") for part in file.zip_parts)


def _is_unsupported(file: File) -> bool:
    return bool(file.zip_parts) or file.data.startswith((OLD_OFFICE_SIGNATURE, RTF_SIGNATURE))


def _is_html(file: File) -> bool:
    """Markdown may hold tags too, so only its name can mark a fragment as HTML."""
    text = file.decoded.text
    return bool(
        _HTML_START.match(text) or (file.suffix in _HTML_SUFFIXES and _HTML_TAG.search(text))
    )


FORMATS = (
    Format(f"{__name__}.epub", (".epub",), _is_epub),
    Format(f"{__name__}.docx", (".docx",), _is_docx),
    Format(f"{__name__}.unsupported", (), _is_unsupported),
    Format(f"{__name__}.html", _HTML_SUFFIXES, _is_html),
)
