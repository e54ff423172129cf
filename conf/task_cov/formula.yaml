name: formula       # ν_k from a formula
expr: null          # a formula of k and d
scale: 1            # multiplies every variance
