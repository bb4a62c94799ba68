"""One experiment a module: `tasks(run)` lists the work and `results(run)` returns a DataFrame."""
