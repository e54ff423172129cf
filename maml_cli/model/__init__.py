"""What a cell is: its settings and their checks, its spectra and its meta-Hessian."""
