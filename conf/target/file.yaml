name: file          # your weights, row by row with the spectrum
path: null          # a .npy or text file
column: null        # the name of the column to read from a table
scale: 1            # multiplies every weight
norm: null          # length to rescale θ* to; null leaves it
