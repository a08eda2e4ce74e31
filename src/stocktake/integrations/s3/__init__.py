"""A bucket of S3, or of a store that speaks its protocol."""
