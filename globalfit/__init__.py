"""Joint fits of an unknown number of gravitational-wave signals and the noise spectrum."""

__version__ = "0.1.0"
