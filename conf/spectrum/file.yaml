name: file          # your eigenvalues in any order, or a covariance matrix; sets d
path: null          # a .npy or text file
scale: 1            # multiplies every eigenvalue
