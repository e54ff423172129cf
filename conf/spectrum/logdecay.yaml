name: logdecay      # λ_k = 1/(k ln^p(k+1))
p: 1.5              # power of the logarithm
scale: 1            # multiplies every eigenvalue
