"""Trains several fits at once, as a stack: runs of one shape in a single compiled program.

One small run leaves an accelerator idle, so `tabtree.stacked` and bags train many under `vmap`.

    stacked_fits    the entry point, which forms stacks from the fits that are waiting
    scheduler       pauses a fit inside `train`, and resumes it with its trained variables
    matching        which runs can share a program
    stack_size      how many fit in the device's memory
    batched_runs    the `vmap` over runs
    constants       lets runs of one stack differ in floats, such as a dropout rate
    threads         what a CPU does instead: one run to a core
    jax_settings    keeps each fit's `with jax...` settings to itself
"""
