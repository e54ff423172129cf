# @package _global_
# Proposition 2: the risk falls or rises with T, by how diverse the tasks are
defaults:
  - override /task_cov: loggrowth

spectrum:
  p: 2
task_cov:
  r: [1.5, 2.5, 3, 3.5, 4, 5, 8]   # the paper's turn is at 2p - 1 = 3
T: geomspace(10, 1e9, 25)
d: T**2
alpha: 0.1
trials: where(T <= 100, 200, 0)   # Monte Carlo only where d is small

finding: task_diversity
figure:
  title: Task diversity (Proposition 2)
  x: T
  lines: [task_cov.r]
  columns: [exact_risk, exact_variance]
