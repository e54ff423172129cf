name: polynomial    # λ_k = k^-q
q: 2                # decay exponent
scale: 1            # multiplies every eigenvalue
