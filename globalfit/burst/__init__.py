"""Short transients in ground-based detectors, modelled as sums of wavelets."""
