"""The settings in stocktake.toml and in the environment."""
