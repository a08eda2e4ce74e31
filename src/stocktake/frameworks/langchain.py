"""How LangChain lays out an index, and the table in which its record manager notes what has been indexed."""

from stocktake.db.inventory import Inventory
from stocktake.frameworks.index_layout import Collections, IndexLayout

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
)


def record_tables(inventory: Inventory) -> list[str]:
    """The record manager's tables. While a record outlives its point, `index()` skips that chunk."""
    named = (inventory.find(table.qualified) for table in inventory.tables if table.name == RECORDS_TABLE)
    return [table.qualified for table in named if table and set(table.columns) >= _RECORD_COLUMNS]
