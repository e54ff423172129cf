name: spiked        # λ_k = 1/s for k ≤ s, else 1/(d-s)
s: 10               # number of spikes, at most d/2
scale: 1            # multiplies every eigenvalue
