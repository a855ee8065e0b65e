"""A LlamaIndex retriever that returns the nodes under the cutoff."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from clipcut.integrations.retrieval import QueryEmbedder, Retrieval, needing_extra, text_of
from clipcut.search.hits import Hit
from clipcut.search.query.reading import Query
from clipcut.searcher import Searcher
from clipcut.store.connection import Client
from clipcut.support.text import listed

with needing_extra("llama-index"):
    from llama_index.core import Settings
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
    from llama_index.core.vector_stores.utils import metadata_dict_to_node


class ClipcutRetriever(BaseRetriever):
    """Returns every node that matches, nearest first, or none. A node's score is 1 less its distance.

    Args:
        client, collection: A MilvusClient, and the name of a collection.
        embed_model: The LlamaIndex embedding model that made its vectors. By default `Settings.embed_model`.
        max_hits: Return at most this many.
        text_field: Where the text is.
        prefer, filter, partitions: As for `Searcher.search`.
        encoder_name, vector_field: As for `Searcher`.
    """

    def __init__(
        self,
        client: Client,
        collection: str = "llamacollection",
        embed_model: BaseEmbedding | None = None,
        *,
        max_hits: int | None = None,
        text_field: str = "text",
        prefer: str = "balanced",
        filter: str = "",
        partitions: Sequence[str] = (),
        encoder_name: str | None = None,
        vector_field: str | None = None,
    ) -> None:
        super().__init__(callback_manager=Settings.callback_manager)
        model = self._embed_model = embed_model or Settings.embed_model
        encoder = QueryEmbedder(model.get_query_embedding, model.get_text_embedding_batch)
        open_searcher = partial(
            Searcher, client, collection, encoder=encoder, encoder_name=encoder_name, vector_field=vector_field
        )
        self._retrieval = Retrieval(open_searcher, max_hits, prefer, filter, tuple(listed(partitions)))
        self._text_field = text_field

    @classmethod
    def from_vector_store(cls, store: Any, embed_model: BaseEmbedding | None = None, **options: Any) -> Self:
        """For the collection of `store`, a `MilvusVectorStore`. `embed_model` and `options` are the class's."""
        own = {"text_field": store.text_key, "vector_field": store.embedding_field}
        return cls(store.client, store.collection_name, embed_model, **own | options)

    @property
    def searcher(self) -> Searcher:
        """The Searcher behind it, as for `warm_up()`."""
        return self._retrieval.searcher()

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if (query := _ready(query_bundle)) is None:
            query = self._embed_model.get_agg_embedding_from_queries(query_bundle.embedding_strs)
        return list(map(self._node, self._retrieval.find(query)[0]))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if (query := _ready(query_bundle)) is None:
            query = await self._embed_model.aget_agg_embedding_from_queries(query_bundle.embedding_strs)
        return list(map(self._node, (await self._retrieval.afind(query))[0]))

    def _node(self, hit: Hit) -> NodeWithScore:
        text = text_of(hit, self._text_field)
        if "_node_content" in hit.fields:
            node = metadata_dict_to_node(dict(hit.fields), text)
        else:  # a row that LlamaIndex did not write
            metadata = {name: value for name, value in hit.fields.items() if name != self._text_field}
            node = TextNode(id_=str(hit.id), text=text, metadata=metadata)
        return NodeWithScore(node=node, score=1 - hit.distance)


def _ready(bundle: QueryBundle) -> "Query | None":
    """None for a bundle of several texts, whose embeddings must be joined first."""
    if bundle.embedding is not None:
        return bundle.embedding
    return None if len(bundle.embedding_strs) > 1 else "".join(bundle.embedding_strs)
