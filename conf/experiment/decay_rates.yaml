# @package _global_
# Proposition 3: the rate of the risk on polynomial and exponential spectra
T: geomspace(10, 1e12, 23)
d: where(T <= 1000, 4000, 1e18)   # small enough to simulate, then as good as infinite
alpha: 0.1
trials: where(T <= 1000, 100, 0)

cases:
  - {spectrum: polynomial, spectrum.q: [1.5, 2, 3]}
  - {spectrum: exponential}

finding: decay_rates
figure:
  title: Fast-decaying spectra (Proposition 3)
  x: T
  lines: [spectrum, spectrum.q]
  columns: [exact_risk]
