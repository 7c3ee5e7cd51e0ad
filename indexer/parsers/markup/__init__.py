"""Formats that mark their structure up: office files, HTML and EPUB."""

import io
import re
import zipfile

from indexer.parsers.extracted import Unreadable
from indexer.parsers.file import File, Format

_HTML_SUFFIXES = (".htm", ".html", ".xhtml")
_HTML_START = re.compile(
    r"^(?:\s++|<\?xml[^>]*+>|<!--.*?-->){0,1000}+"
    r"<(?:!doctype\s++html|html|head|body)(?:\s[^>]*+)?>\s*+<",
    re.IGNORECASE | re.DOTALL,
)
_HTML_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]{0,100}+[\s/>]")
_RTF_START = re.compile(rb"^(?:\xef\xbb\xbf)?\s*+\{\\rtf")
_ODT_TYPE = b"application/vnd.oasis.opendocument.text"  # a template's type starts with it too
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # also wraps a DOCX that has a password


def _is_epub(file: File) -> bool:
    return "meta-inf/container.xml" in file.zip_parts


def _is_docx(file: File) -> bool:
    return any(part.startswith("word/") for part in file.zip_parts)


def _is_pptx(file: File) -> bool:
    return "ppt/presentation.xml" in file.zip_parts


def _is_odt(file: File) -> bool:
    if "mimetype" not in file.zip_parts:
        return False
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive, archive.open("mimetype") as part:
        return part.read(len(_ODT_TYPE)) == _ODT_TYPE


def _is_rtf(file: File) -> bool:
    return bool(_RTF_START.match(file.data))


def _is_container(file: File) -> bool:
    return bool(file.zip_parts) or file.data.startswith(_OLD_OFFICE_SIGNATURE)


def _is_html(file: File) -> bool:
    """Markdown may hold tags too, so only its name can mark a fragment as HTML."""
    try:
        text = "" if _is_container(file) else file.decoded.text
    except Unreadable:  # a later format may know these bytes
        return False
    return bool(
        _HTML_START.match(text) or (file.suffix in _HTML_SUFFIXES and _HTML_TAG.search(text))
    )


FORMATS = (
    Format(f"{__name__}.epub", (".epub",), _is_epub),
    Format(f"{__name__}.word.document", (".docx",), _is_docx),
    Format(f"{__name__}.pptx", (".pptx",), _is_pptx),
    Format(f"{__name__}.odt.document", (".odt",), _is_odt),
    Format(f"{__name__}.rtf.document", (".rtf",), _is_rtf),
    Format(f"{__name__}.html", _HTML_SUFFIXES, _is_html),
)
# Takes every container that is left, so it must come after every format that is one.
REFUSED = (Format(f"{__name__}.unsupported", (), _is_container),)
