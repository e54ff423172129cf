name: isotropic     # λ_k = 1/d
scale: 1            # multiplies every eigenvalue
