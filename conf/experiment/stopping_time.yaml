# @package _global_
# Corollary 1: the steps needed to reach a given risk, against beta_tr
defaults:
  - override /spectrum: spiked

d: 40
beta_tr: linspace(-0.8, 0.8, 9)/lambda_1
n1: 100*d
m: 100*d
alpha: 0.1
epsilon: 0.0004
T: 3e5   # past every stopping time
trials: where(T <= 3e5, 20, 0)

finding: stopping_time
figure:
  title: Stopping time (Corollary 1)
  x: beta_tr*lambda_1
  columns: [stopping_time, exact_risk]
