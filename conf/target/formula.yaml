name: formula       # θ*_k from a formula
expr: null          # a formula of k and d
scale: 1            # multiplies every weight
norm: null          # length to rescale θ* to; null leaves it
