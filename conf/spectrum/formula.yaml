name: formula       # λ_k from a formula that does not rise with k
expr: null          # a formula of k and d
scale: 1            # multiplies every eigenvalue
