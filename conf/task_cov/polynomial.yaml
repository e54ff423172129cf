name: polynomial    # ν_k = k^-q
q: 1                # decay exponent
scale: 0.25         # multiplies every variance
