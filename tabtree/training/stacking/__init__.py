"""Training several runs of one shape in a single compiled program."""
