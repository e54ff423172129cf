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
alpha: 0.1/trace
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
