"""Runs: a config, its training and its folder; and the experiments, sweeps and searches of many."""
