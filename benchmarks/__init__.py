"""Measurements of vouchfuzz. They are run from a checkout and are not installed."""
