"""Speed as ratios to plain baselines. Run with `make bench`."""
