# Reproduce this run with: maml-run -cd THIS_FOLDER -cn replay
spectrum:
  name: logdecay
  p: 1.5
  scale: 1
task_cov:
  name: isotropic
  scale: 0.25
target:
  name: file
  path: w.txt
  scale: 1
  norm: null
data: gaussian
input_dim: 20
inner_steps: 1
meta_batch: 1
task_pool:
- null
- 2
iterate: average
d: 4
T: 3
n1: 40
n2: 10
m: 40
alpha: 0.5/n2
beta_tr: 0.2
beta_te: 0.2
sigma: 1
bounds: tight
epsilon: null
trials: 2
seed: 0
cases:
- learner: maml
- learner: imaml
directions: false
plot: false
inputs:
- group: target
  path: w.txt
  copy: inputs/01bb866675c1acf1.npy
