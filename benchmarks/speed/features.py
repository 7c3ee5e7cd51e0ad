"""Every other feature, through each interface, on one page and on Apollo 13."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.report import header, row
from benchmarks.speed.servers import own_service, wait_for_state
from memory_service import Client, Memory
from tests.indexer.parsers.sample_files import pdf
from tests.memory_service.web.test_web import OFFLINE
from tests.models import EXAMPLE
from tests.servers import COMMAND

INTERFACES = ("Python", "HTTP", "CLI with --url", "CLI")
_BUDGET = "200MB"  # soon full, so that no background work is timed
_PAGE_LINES, _MANY = 60, 1000
_PROMPT = "The capital of France is"


class CommandLine:
    """The commands, called as `Memory` is."""

    def __init__(self, *options: str) -> None:
        self._options = options

    def run(self, *words: object, replies: bool = True):
        command = [COMMAND, *map(str, words), *self._options, *["--json"] * replies]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout or "0")


class Timings(defaultdict):
    def __init__(self) -> None:
        super().__init__(lambda: defaultdict(list))

    def of(self, feature: str, interface: str, call: Callable, times: int = 1):
        for _ in range(times):
            started = time.perf_counter()
            result = call()
            self[feature][interface].append(time.perf_counter() - started)
        return result

    def show(self, title: str, interfaces=INTERFACES) -> None:
        header(f"{title}, ms", *interfaces)
        for feature, runs in self.items():
            row(feature, *(f"{1000 * median(runs[i]):,.0f}" if runs[i] else "" for i in interfaces))


def _as_pdf(path: Path, folder: str) -> Path:
    paragraphs = path.read_text(encoding="utf-8").splitlines()
    lines = [line for each in paragraphs for line in textwrap.wrap(each, 90) or [""]]
    pages = ("\n".join(lines[at : at + _PAGE_LINES]) for at in range(0, len(lines), _PAGE_LINES))
    (made := Path(folder, f"{path.stem}.pdf")).write_bytes(pdf(*pages))
    return made


def _by_calls(timed: Callable, memory, path: Path, as_pdf: Path, question: str, settle) -> None:
    scope = [timed("Add, until ready", lambda: memory.add(path)).id]
    settle()
    memory.ask(question, scope)
    answer = timed("A second ask", lambda: memory.ask(question, scope), 5)
    timed("Search", lambda: memory.search(question, scope), 5)
    timed("Audit", lambda: memory.audit(answer.id), 3)
    signals = timed("Signals", lambda: memory.signals(answer.id, answer="Zanzibar"), 3).signals
    timed("Inject", lambda: memory.inject(answer.id, signals=signals), 3)
    timed("Transplant", lambda: memory.transplant(prompt=_PROMPT, donor_answer_id=answer.id), 3)
    timed("Delete", lambda: memory.remove(*scope))
    memory.remove(timed("Add as a PDF, until ready", lambda: memory.add(as_pdf)).id)


def _by_commands(
    timed: Callable, run: Callable, path: Path, as_pdf: Path, question: str, settle
) -> None:
    (document,) = timed("Add, until ready", lambda: run("add", path))
    settle()
    run("ask", path, question)
    answer = timed("A second ask", lambda: run("ask", path, question), 3)["id"]
    timed("Search", lambda: run("search", path, question), 3)
    timed("Audit", lambda: run("audit", answer))
    run("model")  # measures the signals' layer, once for a store
    signals = timed("Signals", lambda: run("signals", answer, "--answer", "Zanzibar"))["signals"]
    timed("Inject", lambda: run("inject", answer, "--signals", signals))
    timed("Transplant", lambda: run("transplant", "--prompt", _PROMPT, "--donor-answer-id", answer))
    timed("Delete", lambda: run("remove", document["id"], replies=False))
    (document,) = timed("Add as a PDF, until ready", lambda: run("add", as_pdf))
    run("remove", document["id"], replies=False)


def _in_a_browser(timings: Timings, url: str, name: str, question: str) -> None:
    with sync_playwright() as playwright:
        executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=executable, args=OFFLINE).new_page()

        def open_page() -> None:
            page.goto(url)
            page.get_by_role("checkbox", name=name).wait_for()

        def ask() -> None:
            page.get_by_label("Question").fill(question)
            page.keyboard.press("Enter")
            page.locator(".turn .facts").wait_for()

        def audit() -> None:
            page.get_by_role("button", name="Audit", exact=True).click()
            page.get_by_role("grid").wait_for()

        for _ in range(3):
            for step in (open_page, ask, audit):
                timings.of(step.__name__.replace("_", " ").capitalize(), name, step)


def run(arguments) -> None:
    inputs = {
        EXAMPLE: "Who paid for a third of the tower?",
        arguments.data / "apollo13.txt": "Which bus had the undervolt?",
    }
    tables, others, browser = {path: Timings() for path in inputs}, Timings(), Timings()
    with tempfile.TemporaryDirectory() as folder:
        pdfs, store = {path: _as_pdf(path, folder) for path in inputs}, f"{folder}/store"

        def each_input(interface: str, by: Callable, front, settle: Callable = bool) -> None:
            for path, question in inputs.items():

                def timed(feature: str, call: Callable, times: int = 1, path: Path = path):
                    return tables[path].of(feature, interface, call, times)

                by(timed, front, path, pdfs[path], question, settle)

        def list_many(interface: str, call: Callable) -> None:
            assert len(others.of(f"List {_MANY:,} documents", interface, call, 5)) == _MANY

        local = CommandLine("--store", store, "--model", arguments.model)
        for label, interface, command in (
            ("Print the help", "CLI", [COMMAND, "--help"]),
            ("Import the facade", "Python", [sys.executable, "-c", "import memory_service.memory"]),
        ):
            others.of(label, interface, partial(subprocess.check_output, command), 5)
        each_input("CLI", _by_commands, local.run)

        with Memory(store=store, model=arguments.model) as memory:
            memory.prepare()
            each_input("Python", _by_calls, memory)
            for number in range(_MANY):
                memory.add_text(str(number), f"The code of vault {number} is {7 * number}.")
            memory.ask("What is the code of vault 7?")  # so that there is state to count
            list_many("Python", memory.documents)
        list_many("CLI", lambda: local.run("list"))
        with own_service(arguments.model, "0", store) as service, Client(service.url) as client:
            wait_for_state(service)
            list_many("HTTP", client.documents)
            list_many("CLI with --url", lambda: CommandLine("--url", service.url).run("list"))

        started = time.perf_counter()
        with own_service(arguments.model, _BUDGET) as service, Client(service.url) as client:
            others["Until a server listens"]["HTTP"].append(time.perf_counter() - started)

            def settle() -> None:
                wait_for_state(service)

            each_input("HTTP", _by_calls, client, settle)
            each_input(
                "CLI with --url", _by_commands, CommandLine("--url", service.url).run, settle
            )
            for path, question in inputs.items():
                document = client.add(path)
                settle()
                _in_a_browser(browser, service.url, path.name, question)
                client.remove(document.id)

        with own_service(arguments.model, "10GB") as service, Client(service.url) as client:
            path, question = [*inputs.items()][-1]
            client.add(path)
            client.ask(question)
            for _ in range(15):
                time.sleep(0.7)
                others.of("A warm ask, while state is built", "HTTP", lambda: client.ask(question))

    for path, timings in tables.items():
        timings.show(path.name)
    others.show("Other")
    browser.show("The web page", [path.name for path in inputs])
