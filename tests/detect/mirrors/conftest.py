from tests.support.mirrors import folder_index, index, other_index, qdrant, server_index, stand_in, table_index

__all__ = ["folder_index", "index", "other_index", "qdrant", "server_index", "stand_in", "table_index"]
