"""The model with no documents, through a real `vllm serve`."""

import pytest

from memory_service import Memory
from memory_service.replies import ChatTurn
from tests.models import SMALL
from tests.servers import Vllm

pytestmark = pytest.mark.production


def test_vllm_gives_the_plain_reply_that_this_process_gives(redis_server):
    settings = {"model": SMALL, "store": redis_server.url, "precision": "float32"}
    options = [each for name, value in settings.items() for each in (f"--{name}", value)]
    with Vllm(*options, more=("--enforce-eager", "--max-model-len", 4096)) as vllm:
        replies = []
        for url in (vllm.url, None):
            with Memory(**settings, vllm_url=url) as memory:
                replies.append(list(memory.chat_stream([ChatTurn(False, "A title?")], 8))[-1])
    assert replies[0] == replies[1]
    assert replies[0].text
