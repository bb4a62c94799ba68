"""The training schedule, the batched trainer and the step-size search."""
