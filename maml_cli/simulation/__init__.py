"""Monte Carlo trials of meta-learning under SGD. Nothing here imports the theory."""
