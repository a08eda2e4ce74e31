from tests.support.mirrors import folder_index
from tests.support.s3 import bucket

__all__ = ["bucket", "folder_index"]
