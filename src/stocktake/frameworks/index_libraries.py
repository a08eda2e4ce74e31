"""How LangChain and LlamaIndex lay out an index, and where LangChain's record manager notes what it has indexed."""

from typing import NamedTuple

from stocktake.db.inventory import Inventory


class Collections(NamedTuple):
    """How several collections share one table of points."""

    column: str
    table: str  # in the same schema; it lists them
    id_column: str
    name_column: str


class IndexLayout(NamedTuple):
    library: str
    marks: tuple[str, ...]  # the columns, or the payload's fields, by which it is recognised
    text: str
    keys: tuple[str, ...]  # where a row's key usually is; the data still has to bear that out
    vector: str | None = None
    collections: Collections | None = None


RECORDS_TABLE = "upsertion_record"
RECORD_KEY, RECORD_NAMESPACE = "key", "namespace"  # the key is the id of a point
CALLER_ID = "custom_id"  # in the older table of points, the id that a record has; the primary key is generated there
_RECORD_COLUMNS = {RECORD_KEY, RECORD_NAMESPACE, "group_id", "updated_at"}

LAYOUTS = (
    IndexLayout(
        "LangChain's PGVector",
        marks=("collection_id", "document", "cmetadata"),
        text="document",
        vector="embedding",
        keys=("cmetadata.source",),
        collections=Collections("collection_id", "langchain_pg_collection", "uuid", "name"),
    ),
    IndexLayout(
        "LangChain's PGVectorStore",
        marks=("langchain_id", "content"),
        text="content",
        vector="embedding",
        keys=("langchain_metadata.source",),
    ),
    IndexLayout("LangChain", marks=("page_content", "metadata"), text="page_content", keys=("metadata.source",)),
    # A chunk names its source in `ref_doc_id`, which is "None" if it has none.
    IndexLayout(
        "LlamaIndex",
        marks=("text", "metadata_", "node_id"),
        text="text",
        vector="embedding",
        keys=("metadata_.ref_doc_id",),
    ),
    IndexLayout("LlamaIndex", marks=("_node_content", "ref_doc_id"), text="_node_content.text", keys=("ref_doc_id",)),
)


def record_tables(inventory: Inventory) -> list[str]:
    """The record manager's tables. While a record outlives its point, `index()` skips that chunk."""
    named = (inventory.find(table.qualified) for table in inventory.tables if table.name == RECORDS_TABLE)
    return [table.qualified for table in named if table and set(table.columns) >= _RECORD_COLUMNS]
