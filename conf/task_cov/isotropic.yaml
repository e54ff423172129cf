name: isotropic     # ν_k = 1
scale: 0.25         # multiplies every variance
