# @package _global_
# Training loss and risk as SGD passes over a fixed pool of tasks again and again
d: 200
T: 300*task_pool
task_pool: [4, 16, 64]
alpha: 0.1
trials: 20

finding: multi_pass
figure:
  title: Multi-pass SGD overfits its pool
  x: step/task_pool
  lines: [task_pool]
  columns: [train_loss, risk]
