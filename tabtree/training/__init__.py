"""The training loop that all gradient models share.

A model's `fit` gets a `problem.Problem`, builds an `objective.Objective`, and calls `loop.train`.
From there down:

    loop.train                 epochs, until the run ends
      state.RunState           on the host: the learning rate, the best epoch, early stopping
      batches.Batches          which rows each step takes
      steps.run_steps          on the device: an epoch's steps, as one compiled loop
        steps.train_step       one batch: the loss, its gradient, the optimiser's update

`scoring/` computes validation scores. `stacking/` trains several fits in one program; a single fit
can be followed without it.
"""
