"""The places that Stocktake holds a database against: file stores and indexes."""
