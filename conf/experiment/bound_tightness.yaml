# @package _global_
# The tight and the printed constants against the exact risk, as alpha grows
beta_tr: -0.5
alpha: geomspace(1e-5, 0.2, 31)
bounds: [tight, paper]

finding: bound_tightness
figure:
  title: Where the bounds hold, and by what factor
  x: alpha
  panels: [bounds]
  columns: [risk, upper_bound/exact_risk]
