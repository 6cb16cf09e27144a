"""Whatever a call is given as data becomes a dataset of the config."""
