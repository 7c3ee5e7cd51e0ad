"""Files are read in a child process, within bounds on time and memory."""

import io
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pypdf
import pytest

from indexer.errors import ParserUnavailable
from indexer.parsers import limits, read_file
from state_engine.cancellation import caller_left
from state_engine.errors import Cancelled, InvalidInput
from tests.indexer.parsers.sample_files import pdf, saved, scan
from tests.models import EXAMPLE

ROOT = EXAMPLE.parents[1]
LEGACY = "The café’s “special” costs £4.".encode("cp1252")
HANGS = "import time; open(__file__ + '.began', 'w'); time.sleep(300)"


@pytest.fixture
def parser_that(tmp_path, monkeypatch):
    """Replaces the library that LEGACY needs, since no known file makes a real one do these."""

    def install(source):
        (tmp_path / "chardet.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return install


def readers():
    running = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [each for each in running if "indexer.parsers.child" in each.cmdline()]


def test_threads_get_their_own_text_warnings_and_refusals():
    long = "é\u2028漢\n" * 200_000
    files = [pdf("one", scan), long.encode(), b"<html><p>two", pdf("a", password="b")]
    with ThreadPoolExecutor(4) as pool:
        *read, locked = [pool.submit(read_file, data, "a") for data in files]
    assert [each.result() for each in read] == [
        ("one\n\f", ["Left out pictures on page 2."]),
        (long, []),
        ("two\n", []),
    ]
    with pytest.raises(InvalidInput, match=r"^'a' is encrypted"):
        locked.result()


def test_a_small_pdf_that_unpacks_past_the_memory_limit_is_refused(monkeypatch):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("one")))
    writer.pages[0].compress_content_streams()
    writer.pages[0]["/Contents"]._data = zlib.compress(b" " * 150_000_000, 1)
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 80_000_000)
    assert read_file(pdf("one"), "a.pdf").text == "one\n\f"
    with pytest.raises(InvalidInput, match=r"^'a\.pdf' takes more than 80 MB of memory"):
        read_file(saved(writer.write), "a.pdf")


def test_a_parser_that_hangs_is_ended(parser_that, monkeypatch):
    parser_that(HANGS)
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.2)
    with pytest.raises(InvalidInput, match=r"^'a' takes more than 0\.2 seconds"):
        read_file(LEGACY, "a")
    assert not readers()


def test_the_time_limit_starts_again_with_each_page_but_not_for_ever(parser_that, monkeypatch):
    parser_that("import os, time\nfor _ in range(40): os.write(3, b'\\n'); time.sleep(0.25)")
    monkeypatch.setattr(limits, "MAX_SECONDS", 2)
    monkeypatch.setattr(limits, "MAX_SECONDS_IN_ALL", 3)
    with pytest.raises(InvalidInput, match="more than 3 seconds"):
        read_file(LEGACY, "a.txt")


def test_reading_ends_when_its_caller_leaves(parser_that):
    parser_that(HANGS)
    (left := threading.Event()).set()
    with caller_left.set(left), pytest.raises(Cancelled):
        read_file(LEGACY, "a")
    assert not readers()


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("import os; print('{}'); os.kill(os.getpid(), 9)", InvalidInput, "^'a' crashed"),
        ("import absent", ParserUnavailable, "No module named 'absent'. Install"),
    ],
)
def test_a_crash_is_told_from_a_broken_installation(parser_that, source, error, message):
    parser_that(source)
    with pytest.raises(error, match=message):
        read_file(LEGACY, "a")


def script_in(folder, body):
    (script := folder / "script.py").write_text(
        f"import sys\nsys.path.insert(0, {str(ROOT)!r})\n"
        f"from indexer.parsers import read_file\n{body}"
    )
    return [sys.executable, script]


def test_a_script_without_a_guard_runs_once_and_imports_no_parser(tmp_path):
    (elsewhere := tmp_path / "documents").mkdir()
    (elsewhere / "json.py").write_text("raise SystemExit")
    body = (
        "print('started'); read_file(b'a', 'a'); assert 'psutil' not in sys.modules\n"
        f"print(read_file({pdf('one')!r}, 'a').text.strip(), read_file(b'<p>two', 'a.htm').text)\n"
        "assert not {'chardet', 'lxml', 'pypdf', 'pypdfium2'} & set(sys.modules)"
    )
    shown = subprocess.check_output(script_in(tmp_path, body), cwd=elsewhere, text=True)
    assert shown.split() == ["started", "one", "two"]


def test_the_child_imports_no_model_library(parser_that):
    parser_that(
        "import sys, indexer.parsers.pdf.document, indexer.parsers.markup.epub\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)\n"
        "def detect(*_, **__): return {'encoding': 'cp1252', 'confidence': 1}"
    )
    assert read_file(LEGACY, "a").text == LEGACY.decode("cp1252")


def test_the_child_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "chardet.py").write_text(HANGS)
    began = tmp_path / "chardet.py.began"
    with subprocess.Popen(script_in(tmp_path, f"read_file({LEGACY!r}, 'a')")) as parent:
        while parent.poll() is None and not began.exists():
            time.sleep(0.01)
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()
    for _ in range(3000):
        try:
            if child.status() == "zombie":
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.01)
    child.kill()
    pytest.fail("It went on reading.")
