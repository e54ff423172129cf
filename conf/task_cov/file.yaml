name: file          # your variances, row by row with the spectrum, or a covariance matrix
path: null          # a .npy or text file
scale: 1            # multiplies every variance
