"""`scripts/benchmark stacks`: what a stack of runs saves, and how often the host waits."""
