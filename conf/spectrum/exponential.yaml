name: exponential   # λ_k = exp(-rate k)
rate: 1             # decay rate
scale: 1            # multiplies every eigenvalue
