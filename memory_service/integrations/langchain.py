"""A LangChain retriever."""

import asyncio
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any, override

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict

from indexer.errors import NotFound
from indexer.text.outline import passage_of
from memory_service import replies
from memory_service.client import Client
from memory_service.memory import Memory


class MemoryRetriever(BaseRetriever):
    """Gives the windows that `search` finds. A keyword to `invoke` replaces a field for a call."""

    # A misspelt filter must not search everyone's documents.
    model_config = ConfigDict(extra="forbid")

    memory: Memory | Client
    k: int = 4
    documents: list[str] | None = None
    where: dict[str, Any] | None = None
    since: date | str | None = None
    until: date | str | None = None

    @override
    def _get_relevant_documents(self, query: str, **options: Any) -> list[Document]:
        options = {name: getattr(self, name) for name in _OPTIONS} | options
        options.pop("verbose", None)  # LangChain's own
        try:
            windows = self.memory.search(query, **options).windows
        except NotFound:
            if options["documents"]:
                raise
            return []  # the store is empty
        describe, found = cache(self.memory.document), []
        for window in windows:
            with suppress(NotFound):  # removed just now
                found.append(_passage(window, describe(window.document)))
        return found

    @override
    async def _aget_relevant_documents(self, query: str, **options: Any) -> list[Document]:
        return await asyncio.to_thread(self._get_relevant_documents, query, **options)


_OPTIONS = ("k", "documents", "where", "since", "until")


def _passage(window: replies.Window, document: replies.Document) -> Document:
    return Document(
        id=f"{window.document}:{window.start}-{window.end}",
        page_content=passage_of(window.context, window.text),
        metadata={
            **window.model_dump(mode="json", include={"document", "start", "end", "at", "score"}),
            "name": document.name,
            "metadata": document.metadata,
        },
    )
