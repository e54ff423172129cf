# @package _global_
# Proposition 4: how beta_tr trades the head of a spiked spectrum against its tail
defaults:
  - override /spectrum: spiked

spectrum:
  s: T/log(T)**3
T: [1000, 1e6]
d: T*log(T)
n1: 100*d   # the proposition's limit needs far more samples than directions
m: 100*d
alpha: 0.1
beta_tr: linspace(-0.9, 0.9, 19)/lambda_1
trials: where(T <= 1000, 40, 0)

finding: adaptation_rate
figure:
  title: The adaptation rate on a spiked spectrum (Proposition 4)
  x: beta_tr*lambda_1
  lines: [T]
  columns: [exact_risk, weight_head, weight_tail]
