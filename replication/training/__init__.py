"""The training schedule, the engines that follow it, and the step-size search."""
