"""What networks share: initialisers, dropout, the MLP, sown values, and kernels for the CPU."""
