"""With the real frameworks, on collections that their own Milvus stores make."""

import asyncio
import subprocess
import sys

import pytest

from clipcut.errors import InputError
from clipcut.integrations.retrieval import QueryEmbedder
from helpers import example_in
from texts import TOPICS, embed_sentences, sentences_of

pytestmark = pytest.mark.slow

SENTENCES, TOPIC_OF = sentences_of(TOPICS)
STOLEN, FOREIGN = "my credit card was stolen", "the moons of Jupiter"


@pytest.fixture(params=["lite", "server"])
def uri(request, tmp_path):
    request.getfixturevalue(request.param)
    return str(tmp_path / "lite.db") if request.param == "lite" else request.getfixturevalue("server_uri")


@pytest.mark.parametrize("layout", [{}, {"text_field": "body", "enable_dynamic_field": True, "auto_id": True}])
def test_langchain(uri, name, layout):
    from langchain_core.embeddings import Embeddings
    from langchain_milvus import Milvus

    from clipcut.integrations.langchain import ClipcutRetriever

    class Sentences(Embeddings):
        def embed_documents(self, texts):
            return embed_sentences(texts).tolist()

        def embed_query(self, text):
            return self.embed_documents([text])[0]

    store = Milvus(Sentences(), name, connection_args={"uri": uri}, **layout)
    retriever = ClipcutRetriever.from_vectorstore(store, encoder_name="minilm")
    ids = None if layout else [f"doc {n}" for n in range(len(SENTENCES))]
    store.add_texts(SENTENCES, [{"topic": topic, "n": n} for n, topic in enumerate(TOPIC_OF)], ids=ids)
    found = retriever.invoke(STOLEN)
    assert len(found) > 1 and {each.metadata["topic"] for each in found} == {"cards"}
    theirs = store.similarity_search(STOLEN, k=1, expr=f"n == {found[0].metadata['n']}", consistency_level="Strong")[0]
    assert found[0].page_content == theirs.page_content
    assert found[0].metadata.items() > theirs.metadata.items()
    assert (retriever.invoke(FOREIGN), asyncio.run(retriever.ainvoke(STOLEN))) == ([], found)
    assert (retriever | len).batch([STOLEN, FOREIGN]) == [len(found), 0]
    narrow = ClipcutRetriever.from_vectorstore(store, max_hits=1, filter="n != 0", encoder_name="minilm")
    assert [each.metadata["n"] in (2, 3) for each in narrow.invoke(STOLEN, filter="n == 0 or n > 1")] == [True]
    with pytest.raises(ValueError, match="search_kwargs"):
        ClipcutRetriever.from_vectorstore(store, search_kwargs={"expr": "n == 0"})
    with pytest.raises(InputError, match="no text in 'nope'"):
        ClipcutRetriever.from_vectorstore(store, text_field="nope", encoder_name="minilm").invoke(STOLEN)
    exec(example_in("docs/applications.md", "LangChain"), names := {"store": store, "question": STOLEN})
    assert names["documents"] == found


def test_llama_index(uri, name):
    pytest.importorskip("llama_index.vector_stores.milvus", reason="`make test` installs LlamaIndex's Milvus store")
    from llama_index.core import Document, QueryBundle, StorageContext, VectorStoreIndex
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.llms import MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.vector_stores.milvus import MilvusVectorStore

    from clipcut.integrations.llama_index import ClipcutRetriever

    class Sentences(BaseEmbedding):
        def _get_text_embeddings(self, texts):
            return embed_sentences(texts).tolist()

        def _get_text_embedding(self, text):
            return self._get_text_embeddings([text])[0]

        _get_query_embedding = _get_text_embedding

        async def _aget_query_embedding(self, query):
            return self._get_query_embedding(query)

    model, store = Sentences(), MilvusVectorStore(uri, collection_name=name, dim=384, use_async_client=False)
    documents = [
        Document(text=text, metadata={"topic": topic}, excluded_embed_metadata_keys=["topic"])
        for text, topic in zip(SENTENCES, TOPIC_OF, strict=True)
    ]
    storage = StorageContext.from_defaults(vector_store=store)
    VectorStoreIndex.from_documents(documents, storage, embed_model=model, transformations=[lambda nodes, **_: nodes])
    retriever = ClipcutRetriever.from_vector_store(store, model, encoder_name="minilm")
    found = retriever.retrieve(STOLEN)
    assert len(found) > 1 and [each.metadata for each in found] == [{"topic": "cards"}] * len(found)
    assert {(each.node_id, each.text) for each in found} <= {(each.id_, each.text) for each in documents}
    assert found[0].score >= found[-1].score > 0
    assert (retriever.retrieve(FOREIGN), asyncio.run(retriever.aretrieve(STOLEN))) == ([], found)
    for bundle in (
        QueryBundle(FOREIGN, embedding=model.get_query_embedding(STOLEN)),
        QueryBundle(FOREIGN, custom_embedding_strs=[STOLEN, STOLEN]),
    ):
        assert [each.node_id for each in retriever.retrieve(bundle)] == [each.node_id for each in found]
    assert RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query(STOLEN).source_nodes == found
    capped = ClipcutRetriever(store.client, name, model, max_hits=1, encoder_name="minilm")
    assert capped.retrieve(STOLEN) == found[:1]
    names = {"store": store, "embed_model": model, "question": STOLEN}
    exec(example_in("docs/applications.md", "LlamaIndex"), names)
    assert [each.node_id for each in names["nodes"]] == [each.node_id for each in found]


@pytest.mark.parametrize(("as_document", "batches"), [([1, 0], [1, 3]), ([1, 1], [1])])
def test_queries_are_embedded_as_documents_only_where_that_is_the_same(as_document, batches):
    seen = []
    embed = QueryEmbedder(lambda text: [1, 0], lambda texts: seen.append(len(texts)) or [as_document] * len(texts))
    assert embed(["a", "b", "c"]) == [[1, 0]] * 3
    assert seen == batches


def test_a_missing_extra_names_its_install_command():
    script = "import sys; sys.modules['langchain_core'] = None; import clipcut.integrations.langchain"
    assert (
        "pip install 'clipcut[langchain]'"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
