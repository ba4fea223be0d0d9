"""Where runs are carried out: local worker processes, Slurm, or several hosts."""
