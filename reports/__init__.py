"""Reports and comparisons. Each is a function of results files and nothing else."""
