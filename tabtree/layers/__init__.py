"""What networks share: initialisers, noise, the MLP, and the CPU's kernels."""
