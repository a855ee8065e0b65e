"""The undocumented names of other projects that clipcut uses. pyproject.toml bounds each project's version.

Some of these uses fall back quietly when a name is gone, so each is checked here. Run this before raising a bound.
"""

import inspect
import json
import pkgutil
import tarfile
import tomllib

import pytest
from packaging.requirements import Requirement

from clipcut.store.connection import embedded_servers
from clipcut.store.lite.files import LiteFiles
from clipcut.store.lite.store import embedded_home
from helpers import ROOT, clustered, make_collection

NAMES = {
    "pymilvus": [
        "pymilvus.client.entity_helper:convert_to_json",
        "pymilvus.client.field_data_extractors:row_validity",
        "pymilvus.client.prepare:Prepare.query_request",
        "pymilvus.client.prepare:Prepare.search_requests_with_expr",
        "pymilvus.client.ts_utils:construct_guarantee_ts",
        "pymilvus.client.ts_utils:update_collection_ts",
        "pymilvus.client.utils:check_status",
        "pymilvus.decorators:retry_on_rpc_failure",
        "pymilvus.grpc_gen.milvus_pb2:UpsertRequest",
        "pymilvus:MilvusClient._generate_call_context",
        "pymilvus:MilvusClient._get_connection",
    ],
    "milvus-lite": [
        "milvus_lite.index.factory",
        "milvus_lite.schema.types:CollectionSchema",
        "milvus_lite.search.filter:compile_filter",
        "milvus_lite.search.filter:evaluate_mask",
        "milvus_lite.server_manager:server_manager_instance.release_server",
    ],
    "open_clip_torch": ["open_clip.transform:PreprocessCfg"],  # test_encoder.py compares the towers and tokenizers
    "timm": ["timm.layers:AttentionPoolLatent"],  # test_encoder.py compares its pooling with ours
    "typer": ["typer.core:TyperCommand.format_help"],  # test_docs.py compares all help with docs/cli.md
}


@pytest.mark.slow
@pytest.mark.parametrize("project", NAMES)
def test_each_name_exists_and_its_project_has_an_upper_bound(project):
    assert all(map(pkgutil.resolve_name, NAMES[project]))
    required = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert "<" in [bound.operator for each in required if each.name == project for bound in each.specifier]


def test_a_lite_client_shows_its_folder_and_the_folder_has_the_known_layout(lite, tmp_path):
    make_collection(lite, "c", clustered(10)[0])
    lite.delete("c", ids=[0])  # so that the log is read too
    assert tmp_path / "lite.db" in embedded_servers().values()
    assert embedded_home(lite) == (tmp_path / "lite.db", "")
    assert lite._get_connection()._stub and lite._get_connection().server_address
    assert LiteFiles.find(tmp_path / "lite.db", "", "c").moment().count() == 9
    assert json.loads((tmp_path / "lite.db/collections/c/manifest.json").read_bytes())["active_wal_number"]


@pytest.mark.slow
def test_langchains_store_keeps_its_field_names_where_clipcut_looks():
    from langchain_milvus import Milvus

    source = inspect.getsource(Milvus.__init__)
    assert "self._text_field = " in source
    assert "self._metadata_field = " in source


def test_a_tar_file_keeps_its_headers_and_its_place_where_clipcut_looks():
    source = inspect.getsource(tarfile.TarFile.__init__)
    assert "self.members = []" in source
    assert "self.offset = " in source
