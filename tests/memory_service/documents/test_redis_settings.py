"""A Redis that could lose a text does not get one."""

import pytest

from indexer.ingest import submission
from indexer.storage.catalog import Catalog
from indexer.storage.stores import open_documents, open_states
from indexer.storage.stores.redis_server import Server
from memory_service import StoreError
from tests.memory_service.conftest import ANY_ANSWER
from tests.servers import RedisServer


def test_without_appendonly_only_new_text_is_refused(open_tiny, redis_server, tmp_path):
    memory, file = open_tiny(redis_server.url), tmp_path / "export.zip"
    document = memory.add_text("note", "First.").id
    Server(redis_server.url)("CONFIG", "SET", "appendonly", "no")
    assert memory.export(file) == [memory.add_text("note", "First.").id]
    for call in (
        lambda: memory.add_text("new", "New."),
        lambda: memory.update(document, "Second."),
        lambda: memory.of("other").import_(file),
    ):
        with pytest.raises(StoreError, match=r"appendonly off.*appendonly yes.*--durable-store"):
            call()
    assert memory.ask(**ANY_ANSWER).sources[0].text == "First."
    memory.remove(document)
    assert open_tiny(redis_server.url, durable_store=True).add_text("new", "New.").status == "ready"


def test_an_acknowledged_text_survives_a_kill_of_redis(open_tiny, redis_server):
    document = open_tiny(redis_server.url).submit("note", "First.").id
    redis_server.kill(), redis_server.start()
    assert open_tiny(redis_server.url).text(document) == "First."


def test_a_write_is_not_acknowledged_before_redis_has_logged_it(redis_server, monkeypatch):
    documents, info, unlogged = open_documents(redis_server.url), Server.info, [0, 90, 90]

    def slow(*arguments, **options):
        (node,) = info(*arguments, **options)
        return [node | {"aof_buffer_length": node["aof_buffer_length"] + unlogged.pop()}]

    monkeypatch.setattr(Server, "info", slow)
    assert (documents.write("a", {"record": b"1"}, None), unlogged) == (True, [])


def test_a_server_with_no_info_command_can_be_read(tmp_path):
    with RedisServer(tmp_path, "--rename-command", "INFO", "") as server:
        documents = open_documents(server.url)
        assert documents.records() == {}
        with pytest.raises(StoreError, match="does not say"):
            documents.check_durable()


def test_a_file_can_be_added_again_after_its_document_was_evicted(redis_server):
    catalog = Catalog(open_documents(redis_server.url), "default")
    first = submission.add(catalog, "a", "Text.", [], "o").id
    Server(redis_server.url)("DEL", "memory-service:{documents}:records")
    assert submission.add(catalog, "a", "Text.", [], "o").id != first


def test_an_evicting_policy_that_is_set_later_stops_new_text_and_state(open_tiny, redis_server):
    memory = open_tiny(redis_server.url, durable_store=True)
    memory.add_text("note", "First.")
    for setting in (("maxmemory", "1gb"), ("maxmemory-policy", "allkeys-lru")):
        Server(redis_server.url)("CONFIG", "SET", *setting)
    with pytest.raises(StoreError, match="would evict documents"):
        memory.add_text("new", "New.")
    assert not open_states(redis_server.url, None).put("a", b"1", used=True)


def test_every_node_of_a_cluster_is_asked(redis_cluster):
    documents = open_documents(redis_cluster.url)
    for node in redis_cluster.clients:
        documents.check_durable()
        node.config_set("maxmemory", "1gb"), node.config_set("maxmemory-policy", "allkeys-lfu")
        try:
            with pytest.raises(StoreError, match="allkeys-lfu"):
                documents.check_durable()
        finally:
            node.config_set("maxmemory", 0), node.config_set("maxmemory-policy", "noeviction")


def test_all_works_under_an_acl_that_forbids_dangerous_commands(open_tiny, redis_server):
    rules = ("on", ">secret", "~memory-service:*", "+@all", "-@dangerous")
    Server(redis_server.url)("ACL", "SETUSER", "app", *rules)
    url = redis_server.url.replace("//", "//app:secret@")
    with pytest.raises(StoreError, match="does not say whether appendonly is on"):
        open_tiny(url).add_text("note", "First.")
    memory = open_tiny(url, durable_store=True)
    document = memory.warm(memory.update(memory.add_text("note", "First.").id, "Second.").id).id
    assert memory.ask(**ANY_ANSWER).sources[0].state == "loaded"
    assert (memory.purge(document).version, memory.check().damaged) == (2, [])
    memory.remove(document)
    assert memory.documents() == []
