# @package _global_
# Where tuned MAML beats joint training without adaptation, over noise and task diversity
d: 200
sigma: geomspace(0.1, 10, 9)
task_cov:
  scale: geomspace(1e-4, 1, 9)
alpha: best
trials: 0

cases:
  - {label: MAML, beta_tr: best, beta_te: best}
  - {label: joint training, learner: nosplit, beta_tr: 0, beta_te: 0}

finding: phase_diagram
report:
  versus: label=joint training
figure:
  title: Tuned MAML against joint training
  heatmap: [sigma, task_cov.scale]
  columns: [ratio]
