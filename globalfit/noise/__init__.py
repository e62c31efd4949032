"""The noise spectrum, sampled with the signals: a spline, Lorentzian lines, and the likelihood."""
