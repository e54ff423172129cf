# Reproduce this run with: maml-run -cd THIS_FOLDER -cn replay
spectrum:
  name: logdecay
  p: 1.5
  scale: 1
task_cov:
  name: isotropic
  scale: 0.25
target:
  name: polynomial
  q: 1
  norm: 1
input_dim: 20
learner: maml
adaptation: null
test_adaptation: null
meta_batch: 1
iterate: average
weight_decay: 0
T: 3
n1: 4
n2: 2
m: 5
alpha: 0.025
beta_tr: 0.2
sigma: 1
bounds: tight
epsilon: null
moment_samples: 512
trials: 2
seed: 0
cases:
- label: sampled
  data: gaussian
  data_path: null
  inner_steps: 2
  task_pool: null
  solver: sgd
  schedule: cosine
  momentum: 0.5
  d: 40
  beta_te: 0.2
- label: direct
  data: gaussian
  data_path: null
  inner_steps: 1
  task_pool: 2
  solver: min_norm
  schedule: constant
  momentum: 0
  d: 9
  beta_te: 0.2
- label: own rows
  data: file
  data_path: rows.csv
  inner_steps: 1
  task_pool: null
  solver: sgd
  schedule: constant
  momentum: 0
  d: null
  beta_te: 0
curves: true
directions: false
plot: false
inputs:
- group: data_path
  path: rows.csv
  copy: inputs/a66d13b042513e07.npy
