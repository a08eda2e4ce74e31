"""Runs `init` on a site with indexes, such as LangChain's."""

import tomllib

from stocktake.core.config.settings import Config
from stocktake.core.config.urls import Urls
from stocktake.discover.proposal import Request, propose
from stocktake.store.shared_tables import WRITTEN_COLUMNS

LANGCHAIN = """
CREATE TABLE langchain_pg_collection (uuid uuid PRIMARY KEY DEFAULT gen_random_uuid(), name varchar, cmetadata json);
CREATE TABLE langchain_pg_embedding (
    id varchar PRIMARY KEY, collection_id uuid, embedding real[], document varchar, cmetadata jsonb);
CREATE FUNCTION put(kb text, source text, chunk text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO langchain_pg_collection (name) SELECT kb EXCEPT SELECT name FROM langchain_pg_collection;
    INSERT INTO langchain_pg_embedding
    SELECT gen_random_uuid(), uuid, '{1}', chunk, jsonb_build_object('source', source)
    FROM langchain_pg_collection WHERE name = kb $$;
"""


def init(site, *qdrant):
    """Write the configuration, and return each registry's mirrors."""
    blank = Config().located(site.folder, Urls.from_environment(site.env))
    site.draft = propose(blank, Request((), qdrant, WRITTEN_COLUMNS))
    site.configure(site.draft.text())
    registries = tomllib.loads(site.draft.text()).get("registry", {})
    return {code: settings["mirror"] for code, settings in registries.items() if "mirror" in settings}
