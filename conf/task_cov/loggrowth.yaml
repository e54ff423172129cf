name: loggrowth     # ν_k = ln^r(k+1)
r: 1.5              # power of the logarithm
scale: 0.25         # multiplies every variance
