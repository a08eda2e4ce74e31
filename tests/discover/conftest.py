from tests.support.s3 import bucket, moto_endpoint

__all__ = ["bucket", "moto_endpoint"]
