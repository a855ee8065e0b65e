"""A LangChain retriever that returns the documents under the cutoff."""

from functools import partial
from typing import Any, Self

from clipcut.cutoff.result import Status
from clipcut.errors import InputError
from clipcut.integrations.retrieval import QueryEmbedder, Retrieval, needing_extra, text_of
from clipcut.search.hits import Hit
from clipcut.searcher import Searcher

with needing_extra("langchain"):
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.retrievers import BaseRetriever
    from pydantic import ConfigDict, Field, PrivateAttr


class ClipcutRetriever(BaseRetriever):
    """Returns every document that matches, nearest first, or none. `invoke(query, filter=...)` narrows one search.

    Each has its stored metadata, and `clipcut_distance` and `clipcut_status`.

    Args:
        client, collection: A MilvusClient, and the name of a collection.
        embeddings: The LangChain embeddings that made its vectors.
        max_hits: Return at most this many.
        text_field, metadata_field: Where the text is, and the JSON field of the metadata if it has one.
        prefer, filter, partitions: As for `Searcher.search`.
        encoder_name, vector_field: As for `Searcher`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)  # a filter that was silently ignored would be a leak

    client: Any = Field(repr=False)
    collection: str = "LangChainCollection"
    embeddings: Embeddings = Field(repr=False)
    max_hits: int | None = None
    text_field: str = "text"
    metadata_field: str | None = None
    prefer: str = "balanced"
    filter: str = ""
    partitions: tuple[str, ...] = ()
    encoder_name: str | None = None
    vector_field: str | None = None
    _retrieval: Retrieval = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        open_searcher = partial(
            Searcher,
            self.client,
            self.collection,
            encoder=QueryEmbedder(self.embeddings.embed_query, self.embeddings.embed_documents),
            encoder_name=self.encoder_name,
            vector_field=self.vector_field,
        )
        self._retrieval = Retrieval(open_searcher, self.max_hits, self.prefer, self.filter, self.partitions)

    @classmethod
    def from_vectorstore(cls, store: Any, **options: Any) -> Self:
        """For the collection and embeddings of `store`, a `langchain_milvus.Milvus`. `options` are the class's."""
        embeddings = store.embeddings if isinstance(store.embeddings, list) else [store.embeddings]
        if "embeddings" not in options and (len(embeddings) != 1 or embeddings[0] is None):
            raise InputError("The store must have one embedding model. Or choose with embeddings= and vector_field=.")
        own = {
            "client": store.client,
            "collection": store.collection_name,
            "embeddings": embeddings[0],
            "text_field": store._text_field,  # the store offers no public way to ask
            "metadata_field": store._metadata_field,
            "partitions": store.partition_names or (),
        }
        return cls(**own | options)

    @property
    def searcher(self) -> Searcher:
        """The Searcher behind it, as for `warm_up()`."""
        return self._retrieval.searcher()

    def _get_relevant_documents(self, query: str, *, run_manager: Any, filter: str = "") -> list[Document]:
        return self._documents(*self._retrieval.find(query, filter))

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, filter: str = "") -> list[Document]:
        return self._documents(*await self._retrieval.afind(query, filter))

    def _documents(self, hits: list[Hit], status: Status) -> list[Document]:
        documents = []
        for hit in hits:
            others = {name: value for name, value in hit.fields.items() if name != self.text_field}
            stored = (others.get(self.metadata_field) or {}) if self.metadata_field else others
            metadata = stored | {"clipcut_distance": hit.distance, "clipcut_status": status}
            documents.append(Document(text_of(hit, self.text_field), id=str(hit.id), metadata=metadata))
        return documents
