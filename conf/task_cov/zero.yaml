name: zero          # ν_k = 0: a single task
scale: 0.25         # has no effect, but lets a sweep over task_cov set it
