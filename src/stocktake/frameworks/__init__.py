"""What Stocktake knows about the frameworks that sites are built with."""
