"""Indexing and warming are shared between documents, tenants and workers."""

import threading
from collections import Counter
from contextlib import ExitStack, nullcontext

import numpy as np
import pytest
import redis

from indexer.retrieval.encoders import Embedder
from memory_service.jobs import claims as claims_module
from memory_service.jobs import dispatcher as dispatcher_module
from memory_service.jobs import document_jobs as jobs_module
from memory_service.jobs.background import Background
from memory_service.jobs.claims import Claims
from memory_service.jobs.dispatcher import Dispatcher
from memory_service.jobs.document_jobs import Job, Jobs, Postponed
from tests.memory_service.conftest import chapters, is_settled, is_warm
from tests.servers import wait_until


def limited_user(server):
    """The URL of a user with no dangerous command, and no key or channel but ours."""
    rules = ("on", ">secret", "+@all", "-@dangerous", "~memory-service:*", "&memory-service:*")
    with redis.Redis.from_url(server.url) as admin:
        admin.execute_command("ACL", "SETUSER", "limited", "resetchannels", *rules)
    return server.url.replace("//", "//limited:secret@")


class HeldJobs:
    """Each runs until it is released."""

    def __init__(self, sizes):
        self.sizes, self.started, self.failing = sizes, [], set()
        self.stopping = threading.Event()

    def due(self, kind):
        return [Job(*each) for each in list(self.sizes.items())]

    def due_for(self, kind, name):
        return Job(name, size) if (size := self.sizes.get(name)) else None

    def run(self, kind, name):
        self.started.append(name)
        if name in self.failing:
            raise Postponed("The disk is full.")
        wait_until(lambda: name not in self.sizes or self.stopping.is_set())

    def wait_for(self, *names):
        wait_until(lambda: len(self.started) >= len(names), 10)
        assert sorted(self.started) == sorted(names)


@pytest.fixture
def schedule(monkeypatch):
    monkeypatch.setattr(dispatcher_module, "_POLL_SECONDS", 0.05)
    with ExitStack() as stack:

        def start(jobs, claims=None):
            thread = threading.Thread(target=(dispatcher := Dispatcher("index", jobs, claims)).run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(dispatcher.wake)
            stack.callback(jobs.stopping.set)
            return jobs

        yield start


@pytest.fixture
def in_background():
    with ExitStack() as stack:

        def start(memory):
            background = Background(memory.runtime.new_jobs())
            background.start()
            stack.callback(background.stop)
            return background

        yield start


@pytest.fixture
def new_claims(redis_server):
    with redis.Redis.from_url(limited_user(redis_server)) as client:
        yield lambda: Claims(lambda: nullcontext(client))
    with redis.Redis.from_url(redis_server.url) as admin:
        assert [each for each in admin.acl_log() if "client" not in each["object"]] == []


def test_a_job_waits_only_for_those_of_its_size_and_tenants_alternate(schedule):
    huge, large = 40_000_000, 500_000
    sizes = {"ada:huge": huge, "ada:huge2": huge, "bo:huge": huge}
    sizes |= {"ada:large": large, "ada:large2": large, "bo:large": large, "ada:note": 10}
    jobs, at_once = schedule(HeldJobs(sizes)), ["ada:huge", "ada:large", "bo:large", "ada:note"]
    jobs.wait_for(*at_once)
    del sizes["ada:huge"]
    jobs.wait_for(*at_once, "bo:huge")


def test_a_document_that_grows_while_it_waits_keeps_no_small_ones_place(schedule, monkeypatch):
    monkeypatch.setattr(dispatcher_module, "_POLL_SECONDS", 10)
    jobs = schedule(HeldJobs(sizes := {"ada:first": 10, "ada:grown": 10, "ada:note": 10}))
    jobs.wait_for("ada:first")
    sizes["ada:grown"] = 500_000
    del sizes["ada:first"]
    jobs.wait_for("ada:first", "ada:grown", "ada:note")


def test_a_job_that_keeps_failing_holds_up_no_other(schedule, monkeypatch):
    monkeypatch.setattr(dispatcher_module, "_RETRY_SECONDS", 0.2)
    jobs = HeldJobs({"ada:unfit": 10, "ada:note": 10})
    jobs.failing.add("ada:unfit")
    schedule(jobs).wait_for("ada:unfit", "ada:note")
    del jobs.sizes["ada:note"]
    wait_until(lambda: jobs.started.count("ada:unfit") > 1, 10)


def test_each_job_goes_to_one_worker_and_a_large_one_to_an_idle_worker(
    schedule, new_claims, monkeypatch
):
    monkeypatch.setattr(dispatcher_module, "_POLL_SECONDS", 1)
    sizes = {"ada:large": 500_000, "bo:large": 500_000, "ada:note": 10}
    first = schedule(HeldJobs(sizes), new_claims())
    first.wait_for("ada:large", "ada:note")
    schedule(HeldJobs(sizes), new_claims()).wait_for("bo:large")


def test_a_claim_lasts_while_it_is_renewed_and_no_longer(new_claims, redis_server, monkeypatch):
    one, other, job = new_claims(), new_claims(), ("index", "ada:note")
    assert (one.take(*job), other.take(*job)) == (True, False)
    with redis.Redis.from_url(redis_server.url) as admin:
        (key,) = admin.keys()
        admin.expire(key, 5)
        one.renew()
        assert admin.ttl(key) > 5
    one.release(*job)
    monkeypatch.setattr(claims_module, "SECONDS_TO_LAPSE", 0.1)
    assert one.take(*job)
    monkeypatch.undo()
    wait_until(lambda: other.take(*job), 10)
    one.renew(), one.release(*job)
    assert not one.take(*job)


def test_notes_are_ready_before_a_large_document_and_no_window_is_embedded_twice(
    open_tiny, in_background, monkeypatch
):
    ada = open_tiny()
    large, embedded, notes, have_come = ada.submit("large", chapters(30)).id, [], [], []

    def embed(_, prompt, rows):
        embedded.extend(rows)
        if not notes:
            notes.extend((who, who.submit("note", "A note.").id) for who in (ada, ada.of("bo")))
            wait_until(lambda: len(ada.runtime.scheduler._shared_turns._waiting) == 3, 20)
        have_come.append(sum(len(row) < 16 for row in embedded))
        return np.ones((len(rows), 8), np.float32)

    monkeypatch.setattr(Embedder, "_embed", embed)
    monkeypatch.setattr(Jobs, "_warm", lambda *_: None)  # it embeds a query of its own
    in_background(ada)
    wait_until(lambda: is_settled(ada.document(large)))
    wait_until(lambda: all(is_settled(who.document(note)) for who, note in notes))
    assert (have_come[3], len(have_come) > 10) == (2, True)
    assert len(embedded) == ada.document(large).windows + 2


def test_a_note_is_warmed_while_another_tenants_large_document_is(open_tiny, in_background):
    ada, notes, was_warm = open_tiny(), [], []
    bo, build = ada.of("bo"), ada.own.backend.build
    large = ada.add_text("large", chapters(3)).id

    def build_with_a_note_waiting(batch):
        if not notes:
            notes.append(bo.add_text("note", "A note.").id)
            wait_until(lambda: len(ada.runtime.scheduler._idle_turns._waiting) == 2, 20)
        was_warm.append(is_warm(bo.document(notes[0])))
        return build(batch)

    ada.own.backend.build = build_with_a_note_waiting
    in_background(ada)
    wait_until(lambda: len(was_warm) > 1 and is_warm(ada.document(large)), 30)
    assert was_warm[:2] == [False, True]


def test_warming_that_gives_way_goes_on_where_it_was(open_tiny, monkeypatch):
    monkeypatch.setattr(jobs_module, "_MOST_WARMING_SECONDS", 0)
    memory, built, runs = open_tiny(), Counter(), 0
    document, jobs = memory.add_text("long", chapters(1)).id, memory.runtime.new_jobs()
    build = memory.own.backend.build
    memory.own.backend.build = lambda batch: built.update(batch) or build(batch)
    while (due := jobs.due("warm")) and (runs := runs + 1) < 100:
        jobs.run("warm", due[0].name)
    assert is_warm(memory.document(document))
    assert (1 < runs < 100, set(built.values())) == (True, {1})


def test_a_job_whose_text_grows_is_due_again_at_its_new_size(open_tiny, monkeypatch):
    memory, longer = open_tiny(), chapters(1)
    document, jobs = memory.submit("note", "A note.").id, memory.runtime.new_jobs()
    (job,), embed = jobs.due("index"), Embedder._embed
    monkeypatch.setattr(
        Embedder, "_embed", lambda *given: memory.submit(None, longer, document) and embed(*given)
    )
    jobs.run("index", job.name)
    assert (job.characters, jobs.due("index")) == (7, [Job(job.name, len(longer))])


def test_an_added_document_is_indexed_and_warmed_with_no_look_at_the_others(
    open_tiny, in_background, monkeypatch
):
    monkeypatch.setattr(dispatcher_module, "_MOST_POLL_SECONDS", 3600)
    monkeypatch.setattr(dispatcher_module, "_POLL_SECONDS", 3600)
    memory, listings = open_tiny(), []
    monkeypatch.setattr(jobs_module, "all_records", lambda store: listings.append(store) or [])
    background = in_background(memory)
    for number in range(3):
        document = memory.submit("note", f"Note {number}.").id
        background.wake(f"{memory.tenant()}:{document}")
        wait_until(lambda document=document: is_warm(memory.document(document)), 30)
    assert len(listings) == 2
