"""How LlamaIndex lays out an index. A chunk names its source in `ref_doc_id`, which is "None" if it has none."""

from stocktake.frameworks.index_layout import IndexLayout

LAYOUTS = (
    IndexLayout(
        "LlamaIndex",
        marks=("text", "metadata_", "node_id"),
        text="text",
        vector="embedding",
        keys=("metadata_.ref_doc_id",),
    ),
    IndexLayout("LlamaIndex", marks=("_node_content", "ref_doc_id"), text="_node_content.text", keys=("ref_doc_id",)),
)
