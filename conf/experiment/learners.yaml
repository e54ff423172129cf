# @package _global_
# MAML, first-order MAML and iMAML over beta_tr, at one alpha and beta_te; baselines tunes them
d: 100
beta_tr: linspace(0, 0.5, 6)   # iMAML has no negative rates
trials: 400

cases:
  - {learner: [maml, fomaml, imaml], inner_steps: 1}
  - {learner: maml, inner_steps: 3}

finding: learners
figure:
  title: Untuned learners side by side
  x: beta_tr
  lines: [learner, inner_steps]
  columns: [test_loss, exact_risk]
