"""Analytic predictions for fits, after Robson & Cornish (2017), and real fits to test them."""

from globalfit.theory.derivatives import difference_steps, gradients
from globalfit.theory.fisher import Fisher
from globalfit.theory.fitting import Fit, fit_noise, maximum_likelihood
from globalfit.theory.noise import Noise, spline_basis
from globalfit.theory.noise_fitting import (
    NoiseInflation,
    level_inflation,
    noise_inflation,
    spectrum_bias,
    spectrum_shift,
)
from globalfit.theory.population import Overlap, absorbed_fraction, overlap, population_inflation
from globalfit.theory.prediction import Prediction, predict

__all__ = [
    "Fisher",
    "Fit",
    "Noise",
    "NoiseInflation",
    "Overlap",
    "Prediction",
    "absorbed_fraction",
    "difference_steps",
    "fit_noise",
    "gradients",
    "level_inflation",
    "maximum_likelihood",
    "noise_inflation",
    "overlap",
    "population_inflation",
    "predict",
    "spectrum_bias",
    "spectrum_shift",
    "spline_basis",
]
