name: file          # your variances, row by row with the spectrum, or a covariance matrix
path: null          # a .npy or text file
column: null        # the name of the column to read from a table
scale: 1            # multiplies every variance
