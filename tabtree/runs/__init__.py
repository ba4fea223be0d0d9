"""Launching a config, and the folder that a run leaves."""
