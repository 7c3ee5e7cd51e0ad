"""The web page in Chromium, against a real server."""

import json
import os
import re
import shutil
import zipfile

import httpx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from memory_service import Client
from memory_service.cli import main
from tests.memory_service.conftest import GULL, STEPS
from tests.models import EXAMPLE, READER
from tests.servers import Service

pytestmark = pytest.mark.production

KEY = "a-key-for-the-päge"
HOSTILE_NAME = "<img src=x onerror=alert(1)>.txt"
BEFORE = "Otters 🦦🦦🦦 sign as 𝒪 and write </script><img src=x onerror=alert(2)><!-- all day. "
CITED = "The island ferry is named Bramble."
AFTER = " It leaves at noon."
FERRY = "What is the island ferry named?"
OFFLINE = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with Service("--store", store, "--model", READER, "--api-key", KEY) as service:
        yield service.url


@pytest.fixture(scope="module")
def client(url):
    with Client(url, KEY) as client:
        client.warm(client.index(client.submit(EXAMPLE.name, EXAMPLE.read_text()).id).id)
        yield client


@pytest.fixture(scope="module")
def browser():
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert executable, "Install chromium, as ./test does, or name a browser in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture
def blank(browser, url):
    """Fails its test on a script error, a breach of the policy, or a request to anywhere else."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.route(
            lambda address: not address.startswith((f"{url}/", "file:")),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        yield page
    assert faults == []


@pytest.fixture
def page(blank, url, client):
    blank.add_init_script(f"sessionStorage.setItem('memory-service-key', {json.dumps(KEY)})")
    blank.goto(url)
    expect(blank.locator("#documents")).to_contain_text(EXAMPLE.name)
    return blank


@pytest.fixture
def ferry(client):
    document = client.index(client.submit(HOSTILE_NAME, BEFORE + CITED + AFTER).id)
    yield document
    client.remove(document.id)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def ask(page, question):
    """Gives the finished turn, and the request that was sent."""
    page.get_by_label("Question").fill(question)
    with page.expect_request("**/v1/query") as sent:
        page.keyboard.press("Enter")
    turn = page.locator(".turn").first
    expect(turn.locator(".facts, .error")).to_be_visible()
    return turn, sent.value.post_data_json


def brightest_token(page):
    return page.locator(".source-tokens [style*='--heat: 1.000']")


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_page_is_served_without_a_key_under_a_strict_policy(url):
    for path, kind in (("/", "text/html"), ("/static/main.js", "text/javascript")):
        headers = httpx.get(url + path).raise_for_status().headers
        assert headers["content-type"].startswith(kind)
        assert headers["x-content-type-options"] == "nosniff"
        policy = headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
    for name in ("absent.js", "..%2Fexport.py", "..%5Cexport.py"):
        assert httpx.get(f"{url}/static/{name}").status_code == 404


def test_the_key_is_asked_for_and_kept_for_the_tab(blank, url, client):
    blank.goto(url)
    for key, shown in (("wrong", "The server refused that key."), (KEY, EXAMPLE.name)):
        expect(blank.get_by_label("API key")).to_be_focused()
        blank.keyboard.insert_text(key)
        blank.keyboard.press("Enter")
        expect(blank.get_by_text(shown)).to_be_visible()
    blank.reload()
    expect(blank.get_by_text(EXAMPLE.name)).to_be_visible()
    assert blank.evaluate("[sessionStorage.length, localStorage.length]") == [1, 0]


def test_a_dropped_file_is_indexed_cited_and_deleted_and_never_becomes_markup(page, client):
    files = page.evaluate_handle(
        """([name, text]) => {
            const files = new DataTransfer();
            files.items.add(new File([text], name));
            return files;
        }""",
        [HOSTILE_NAME, BEFORE + CITED + AFTER],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": files})
    row = page.get_by_role("listitem").filter(has_text=HOSTILE_NAME)
    expect(row).to_contain_text("state for 1 of 1 window")

    page.get_by_role("checkbox", name=EXAMPLE.name).uncheck()
    turn, request = ask(page, FERRY)
    assert [client.document(each).name for each in request["documents"]] == [HOSTILE_NAME]
    passage = turn.locator("blockquote").first
    pieces = passage.evaluate("quote => [...quote.childNodes].map(node => node.textContent)")
    assert pieces == [BEFORE, CITED, AFTER]
    expect(passage.locator("mark")).to_have_text(CITED)
    button(turn, "Audit").click()
    expect(turn.locator(".source-tokens p").first).to_contain_text(BEFORE + CITED + AFTER)
    assert page.locator(".columns img, .columns script").count() == 0

    button(row, f"Delete {HOSTILE_NAME}").click()
    button(row, "Delete it").click()
    expect(row).to_have_count(0)
    assert [each.name for each in client.documents()] == [EXAMPLE.name]


def test_a_version_is_downloaded_restored_exported_and_purged(page, client, ferry):
    client.update(ferry.id, "The ferry no longer runs.")
    row = page.locator("#documents li", has_text=HOSTILE_NAME)
    row.get_by_text("Versions").click()
    with page.expect_download() as first:
        button(row, "Download version 1").click()
    assert CITED in first.value.path().read_text()
    button(row, "Restore version 1").click()
    expect(button(row, "Restore version 2")).to_be_visible()
    assert CITED in client.text(ferry.id)
    with page.expect_download() as exported:
        button(page, "Export all").click()
    assert f"versions/{ferry.id}/2.txt" in zipfile.ZipFile(exported.value.path()).namelist()
    button(row, "Purge").click()
    button(row, "Purge it").click()
    expect(row.get_by_role("button", name="Download version")).to_have_count(1)
    assert len(client.versions(ferry.id)) == 1


def test_a_file_that_cannot_be_read_says_why(page):
    page.set_input_files("#files", {"name": "<b>.txt", "mimeType": "text/plain", "buffer": b""})
    expect(page.get_by_role("alert")).to_contain_text("'<b>.txt' is empty")
    button(page, "Dismiss").click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_answer_is_audited_and_ablated_by_keyboard_alone(page):
    press = page.keyboard.press
    press("/")
    page.keyboard.type(GULL)
    press("Enter")
    expect(page.locator("mark")).to_contain_text("named Admiral")
    expect(page.locator(".answer")).to_contain_text("Admiral")
    expect(page.locator("figcaption").first).to_have_text("lighthouse.txt · The keepers · line 15")
    expect(page.locator(".facts dt")).to_have_text(
        ["confidence", "route", "load", "read", "answer"]
    )
    expect(page.locator(".strip")).to_have_accessible_name(re.compile(r"Routed to window \d"))

    for key in ("Tab", "Tab", "Tab", "Enter"):
        press(key)
    expect(page.get_by_role("grid")).to_be_focused()
    assert page.locator("[role=gridcell]").count() == 32 * 15
    layer, head = map(int, re.findall(r"\d+", page.locator(".audit h3").inner_text())[:2])
    with page.expect_request("**/v1/audit") as sent:
        press("ArrowLeft")
    assert (sent.value.post_data_json["head"], sent.value.post_data_json["max_parts"]) == (
        [layer - 1, head],
        0,
    )
    press("ArrowRight")
    expect(page.locator(".head-detail")).to_contain_text("promotes")
    expect(brightest_token(page)).to_contain_text("Admiral")

    for _ in range(page.locator(".choices button").count()):
        press("Tab")
    press("Enter")
    expect(page.locator(".run h4")).to_have_text(["As it was", f"Without head {layer}.{head}"])
    page.set_viewport_size({"width": 375, "height": 700})
    assert fits_the_screen(page)


def test_a_refusal_shows_the_nearest_passages_and_turns_are_sent_until_a_fresh_start(page):
    question = "Who won the 1998 World Cup?"
    turn, _ = ask(page, question)
    expect(turn.locator(".refusal")).to_contain_text("do not seem to answer")
    expect(turn.get_by_text("Nearest passages")).to_be_visible()
    button(turn, "Audit").click()
    expect(turn.locator(".audit .notice")).to_contain_text("explains the model’s check")

    assert ask(page, STEPS)[1]["history"] == [{"question": question, "answer": None}]
    button(page, "Start afresh").click()
    assert ask(page, STEPS)[1]["history"] == []
    assert page.locator(".turn").count() == 1


def test_each_item_of_a_list_has_its_own_audit(page):
    def as_a_list(route):
        route.continue_(post_data=route.request.post_data_json | {"kind": "list", "max_tokens": 40})

    page.route("**/v1/query", as_a_list)
    turn, _ = ask(page, "What did the keepers burn in the storm?")
    with page.expect_response("**/v1/audit") as audited:
        button(turn.locator("figure").nth(1), "Audit").click()
    assert audited.value.json()["answer"].strip("- \n") in turn.locator(".answer").inner_text()
    assert audited.value.request.post_data_json["answer_id"].endswith(".1")
    expect(turn.locator(".audit h3")).to_be_visible()


def test_a_citation_can_reach_beyond_its_window(page):
    pieces = page.evaluate(
        """async () => {
            const { citationView } = await import("./static/evidence.js");
            const place = { document: "d", window: 0, line: 1 };
            const sources = [{ ...place, start: 4, text: "🦦 b. Cc. Dd" }];
            return [[0, 8, "Aaa 🦦 b."], [13, 19, "Dd ee."]].map(([start, end, text]) =>
                citationView({ ...place, start, end, text }, sources, 99).firstChild.textContent);
        }"""
    )
    assert pieces == ["Aaa 🦦 b. Cc. Dd", "🦦 b. Cc. Dd ee."]


def test_the_workbench_runs_each_tool_on_a_prompt(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Workbench").click()
    panel = page.get_by_role("tabpanel")
    panel.get_by_label("Answer to force").fill("Oslo")
    panel.get_by_label("Layer", exact=True).fill("30")
    button(panel, "Derive signals").click()
    expect(panel.get_by_role("textbox", name="Signals")).to_have_value(re.compile("[0-9a-f]{16}"))
    button(panel, "Inject").click()
    expect(panel.locator(".run .text")).to_contain_text(["Canberra", "Oslo"])

    for action, selector, shown in (
        ("Transplant", ".run .text", ["Canberra", "Paris", "Paris"]),
        ("Look", ".chart .token", ["Canberra"]),
        ("Profile", "tbody tr:last-child", ["Canberra"]),
    ):
        page.get_by_role("tab", selected=True).press("ArrowRight")
        button(panel, action).click()
        expect(panel.locator(selector)).to_contain_text(shown)
        assert fits_the_screen(page)


def test_signals_for_the_last_answer_steer_it_and_it_is_marked(page):
    ask(page, GULL)
    page.get_by_role("link", name="Workbench").click()
    page.get_by_label("The last answer").check()
    panel = page.get_by_role("tabpanel")
    panel.get_by_label("Answer to force").fill("Captain")
    panel.get_by_label("Layer", exact=True).fill("30")
    button(panel, "Derive signals").click()
    expect(panel.get_by_role("table")).to_be_visible()
    button(panel, "Inject").click()
    button(panel, "Ask again with these signals").click()
    expect(page.locator(".turn").first.locator(".answer")).to_have_text(
        re.compile("^Captain.* Steered$", re.DOTALL)
    )


def test_failures_name_their_cause_and_can_be_tried_again(page):
    def events(*frames):
        return {"body": "".join(f"event: {e}\ndata: {json.dumps(d)}\n\n" for e, d in frames)}

    begun = ("sources", {"sources": []}), ("delta", {"text": "Half an"})
    replies = [
        {"status": 429, "json": {"detail": "The queue is <i>full</i>."}},
        events(*begun, ("problem", {"detail": "Redis has gone."})),
        events(*begun),
    ]
    page.route("**/v1/query", lambda route: route.fulfill(**replies.pop(0)), times=3)
    turn, _ = ask(page, STEPS)
    for cause, streamed in (("<i>full</i>", ""), ("Redis", "Half an"), ("middle", "Half an")):
        expect(turn.get_by_role("alert")).to_contain_text(cause)
        expect(turn.locator(".answer")).to_have_text(streamed)
        button(turn, "Try again").click()
    expect(turn.locator("mark")).to_contain_text("212")

    page.route("**/v1/documents", lambda route: route.abort())
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Cannot reach the server")
    page.unroute("**/v1/documents")
    expect(page.locator("#documents")).to_contain_text(EXAMPLE.name)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_long_unfinished_and_failed_documents_are_shown(page, client):
    like = client.documents()[0].model_dump(mode="json")
    listed = [
        like | {"id": "long", "windows": 50_000, "windows_with_state": 25_000},
        like | {"id": "b", "status": "indexing", "progress": 0.4, "warnings": ["Page 3 is lost."]},
        like | {"id": "c", "status": "failed", "error": "The disk is full."},
    ]
    has_state = [True] * 25_000 + [False] * 25_000
    page.route("**/v1/documents", lambda route: route.fulfill(json=listed))
    page.route("**/long/windows", lambda route: route.fulfill(json={"has_state": has_state}))
    page.reload()
    strip = page.get_by_role("img", name="State for 25000 of 50000 windows")
    first, last = strip.evaluate(
        """canvas => [1, canvas.width - 2].map(
            x => [...canvas.getContext("2d").getImageData(x, 1, 1, 1).data])"""
    )
    assert (first[3], last[3]) == (255, 255)
    assert sum(first) < sum(last)
    expect(page.locator("#documents li")).to_contain_text(["", "40%Page 3", "The disk is full."])


def export(url, file, *arguments):
    command = ["audit", *arguments, "--html", str(file), "--url", url, "--api-key", KEY]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    return file.as_uri()


def test_an_exported_audit_works_from_disk_with_no_requests(blank, url, client, ferry, tmp_path):
    address = export(url, tmp_path / "audit.html", client.ask(FERRY, [ferry.id]).id)
    assert (tmp_path / "audit.html").stat().st_size < 300_000
    requests = []
    blank.on("request", lambda request: requests.append(request.url))
    blank.goto(address)
    expect(blank.locator("h1")).to_contain_text("Bramble")
    expect(blank.locator("summary").first).to_contain_text(HOSTILE_NAME)
    expect(blank.locator(".source-tokens p").first).to_contain_text(BEFORE + CITED)
    expect(blank.get_by_role("grid")).to_have_css("display", "grid")

    blank.get_by_role("grid").press("Enter")
    expect(blank.locator(".head-detail")).to_contain_text("promotes")
    assert brightest_token(blank).inner_text().strip() in "Bramble"
    blank.get_by_role("button", name="Ablate head").click()
    expect(blank.locator(".run .text").first).to_contain_text("Bramble")
    blank.locator(".cell").first.click()
    expect(blank.locator(".head-detail")).to_contain_text("listed heads only")
    assert (requests, blank.locator("img").count()) == ([address], 0)


def test_an_exported_audit_of_a_prompt_opens_on_the_chosen_head(blank, url, tmp_path):
    prompt = "The capital of France is"
    blank.goto(export(url, tmp_path / "audit.html", "--prompt", prompt, "--head", "3.2", "--check"))
    expect(blank.locator("h1")).to_have_text("Paris")
    expect(blank.locator(".source-tokens p").first).to_have_text(prompt)
    expect(button(blank, "3.2")).to_have_attribute("aria-pressed", "true")
    expect(blank.locator(".head-detail")).to_contain_text("promotes")
    expect(blank.locator(".run h4").last).to_contain_text("Without heads")
