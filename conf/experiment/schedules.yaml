# @package _global_
# The last iterate under each schedule beside the averages, each at its best alpha
T: geomspace(30, 30000, 7)
alpha: best
trials: where(T <= 1000, 100, 0)

cases:
  - {iterate: last, schedule: [constant, linear, cosine, geometric, inverse_sqrt]}
  - {iterate: [average, tail], schedule: constant}

finding: schedules
figure:
  title: Schedules against averaging
  x: T
  lines: [iterate, schedule]
  columns: [risk, risk*T**0.75]   # the second sets the lines apart
