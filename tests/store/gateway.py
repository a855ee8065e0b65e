"""Stands before the real test server, and behaves as servers do that cannot be run here."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import numpy as np
from pymilvus.grpc_gen import common_pb2, milvus_pb2

READS = {
    *("Connect", "GetVersion", "HasCollection", "DescribeCollection", "DescribeIndex", "GetLoadState"),
    *("GetLoadingProgress", "ShowPartitions", "Query", "Search"),
}
_ANY_SIZE = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]


@dataclass(frozen=True)
class Profile:
    version: str = ""
    top_k: int = 0
    nq: int = 0
    states_limits: bool = True
    """Whether a refusal gives the allowed range, as Milvus's proxy does."""
    clips_top_k: bool = False
    """In place of refusing it."""
    answer_rows: int = 0
    """Longer answers are cut, without an error."""
    answer_bytes: int = 0
    """Larger answers to a query are refused."""
    limits_every: int = 0
    """Every this many requests for data, one is over the rate limit."""
    iterates_as_2_5: bool = False
    """An iterator's timestamp is the time as of which it reads, and `a >= 0 or a < 0` is folded away."""
    noise: float = 0
    """The most that is added to, or taken from, a score."""
    read_only: bool = False


_HOSTED = {"top_k": 1024, "nq": 10, "answer_rows": 16_384, "limits_every": 7}
_CLOUD = "Zilliz Cloud Vector Database(Compatible with Milvus 2.6)"
PROFILES = {
    "hosted": Profile(_CLOUD, **_HOSTED),
    "2.5": Profile("v2.5.4", iterates_as_2_5=True),
    "noisy": Profile("v2.6.10", noise=1.4e-5),
    "read-only": Profile(read_only=True),
    "all": Profile(_CLOUD, **_HOSTED, iterates_as_2_5=True, noise=1.4e-5, read_only=True),
}


class Gateway(grpc.GenericRpcHandler):
    """It can also add TLS and a token, and it records the calls."""

    def __init__(self, server_uri, profile=None, credentials=None, authorization=None):
        self.profile, self.authorization = profile or Profile(), authorization
        self.calls, self.queries, self.vectors_read, self.on_call = [], [], 0, lambda: None
        self._requests = itertools.count(1)
        self._channel = grpc.insecure_channel(server_uri.removeprefix("http://"), _ANY_SIZE)
        self.server = grpc.server(ThreadPoolExecutor(16), [self], options=_ANY_SIZE)
        address = "127.0.0.1:0"
        self.port = (
            self.server.add_secure_port(address, credentials) if credentials else self.server.add_insecure_port(address)
        )
        self.uri = f"http://127.0.0.1:{self.port}"
        self.server.start()

    def service(self, details):
        method, metadata = details.method.rpartition("/")[2], dict(details.invocation_metadata)

        def forward(request):
            database = [(key, value) for key, value in metadata.items() if key == "dbname"]
            return self._channel.unary_unary(details.method)(request, metadata=database)

        def handle(request, context):
            if self.authorization and metadata.get("authorization") != self.authorization:
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "auth check failure")
            if self.profile.read_only and method not in READS:
                context.abort(grpc.StatusCode.PERMISSION_DENIED, f"Privilege{method}: permission deny to me")
            self.calls.append(method)
            self.on_call()
            if method in ("Query", "Search", "Upsert", "Delete") and self._is_over_the_rate():
                status = common_pb2.Status(error_code="RateLimit", code=8, reason="rate limit exceeded[rate=0.5]")
                kind = getattr(milvus_pb2, f"{method}Results", milvus_pb2.MutationResult)
                return kind(status=status).SerializeToString()
            return getattr(self, method)(request, forward) if hasattr(self, method) else forward(request)

        return grpc.unary_unary_rpc_method_handler(handle)

    def _is_over_the_rate(self):
        return self.profile.limits_every and next(self._requests) % self.profile.limits_every == 0

    def GetVersion(self, data, forward):
        version = self.profile.version
        return (
            milvus_pb2.GetVersionResponse(status={}, version=version).SerializeToString() if version else forward(data)
        )

    def Query(self, data, forward):
        request, profile = milvus_pb2.QueryRequest.FromString(data), self.profile
        self.queries.append(request)
        options, is_count = _pairs(request.query_params), "count(*)" in request.output_fields
        is_folded = profile.iterates_as_2_5 and re.fullmatch(r"(\w+) >= 0 or \1 < 0", request.expr)
        if is_folded and "limit" not in options and not is_count:
            return _refusal(milvus_pb2.QueryResults, "empty expression should be used with limit")
        answer = milvus_pb2.QueryResults.FromString(forward(data))
        if profile.iterates_as_2_5 and options.get("iterator") == "True" and 0 < request.guarantee_timestamp < 2**40:
            _keep_rows(answer, 0)  # nothing had been written so early
        if profile.answer_rows:
            _keep_rows(answer, profile.answer_rows)
        if 0 < profile.answer_bytes < answer.ByteSize():
            reason = f"query results exceed the maxOutputSize Limit {profile.answer_bytes}"
            return _refusal(milvus_pb2.QueryResults, reason)
        for vectors in (column.vectors for column in answer.fields_data if column.vectors.dim):
            self.vectors_read += len(vectors.float_vector.data) // vectors.dim
        return answer.SerializeToString()

    def Search(self, data, forward):
        request, profile = milvus_pb2.SearchRequest.FromString(data), self.profile
        (top_k,) = (pair for pair in request.search_params if pair.key == "topk")
        for name, asked, limit in (("topk", int(top_k.value), profile.top_k), ("nq", request.nq, profile.nq)):
            if name == "topk" and profile.clips_top_k:
                top_k.value = str(min(asked, limit))
            elif 0 < limit < asked:
                stated = f"{name} [{asked}] is invalid, it should be in range [1, {limit}], but got {asked}"
                return _refusal(milvus_pb2.SearchResults, stated if profile.states_limits else "invalid args")
        answer = milvus_pb2.SearchResults.FromString(forward(request.SerializeToString()))
        results = answer.results
        if profile.noise:  # the same for the same score, as an index's is
            scores = np.array(results.scores, np.float32)
            results.scores[:] = (scores + profile.noise * np.sin(scores.view(np.uint32) * 12.9898)).tolist()
        if profile.answer_rows:
            results.topks[:] = np.diff(np.cumsum([0, *results.topks]).clip(max=profile.answer_rows)).tolist()
            for values in (results.scores, results.ids.int_id.data, results.ids.str_id.data):
                if len(values) > profile.answer_rows:
                    del values[profile.answer_rows :]
        return answer.SerializeToString()


def _pairs(pairs):
    return {pair.key: pair.value for pair in pairs}


def _refusal(kind, reason):
    return kind(status=common_pb2.Status(error_code="UnexpectedError", code=65535, reason=reason)).SerializeToString()


def _keep_rows(answer, rows):
    for column in answer.fields_data:
        if kind := column.scalars.WhichOneof("data"):
            del getattr(column.scalars, kind).data[rows:]
        elif column.vectors.float16_vector:
            column.vectors.float16_vector = column.vectors.float16_vector[: 2 * rows * column.vectors.dim]
        elif column.vectors.dim:
            del column.vectors.float_vector.data[rows * column.vectors.dim :]
