name: polynomial    # θ*_k ∝ k^-q
q: 1                # decay exponent; 0 is flat
norm: 1             # length of θ*
