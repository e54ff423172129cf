name: file          # your eigenvalues in any order, or a covariance matrix; sets d
path: null          # a .npy or text file
column: null        # the name of the column to read from a table
scale: 1            # multiplies every eigenvalue
