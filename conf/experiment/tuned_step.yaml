# @package _global_
# How much of a negative beta_tr's gain survives when alpha is tuned, in two regimes
beta_tr: linspace(-0.6, 0.5, 12)
alpha: [0.025, "min(best, 0.99*alpha_max)", best]   # fixed, tuned within the bounds' range, tuned freely
trials: 200

cases:
  - {label: diverse tasks}
  - {label: "similar tasks, noisy labels", d: 200, sigma: 3, task_cov.scale: 0.01}

finding: tuned_step
figure:
  title: One step size against the best one
  x: beta_tr
  lines: [alpha]
  panels: [label]
  columns: [exact_risk, alpha]
