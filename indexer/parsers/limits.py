"""What one file may hold and cost. A 4-million-token document is about 20 million characters."""

from indexer.parsers.extracted import Unreadable

MAX_CHARACTERS = 50_000_000
MAX_PDF_PAGES = 20_000
MAX_TEXT_BYTES = 200_000_000  # a text file, an HTML file or a chapter, which is decoded whole
MAX_UNPACKED_BYTES = 400_000_000  # Word's XML can be ten times the size of its text
MAX_SECONDS = 120  # for a file, or for each page of one that reports its pages
MAX_SECONDS_IN_ALL = 3600  # OCR takes seconds for each page
MAX_MEMORY_BYTES = 2_000_000_000


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise Unreadable(f"has more than {limit:,} {unit}. Split it into smaller files.")


def check_characters(count: int) -> None:
    check_limit(count, MAX_CHARACTERS, "characters")
