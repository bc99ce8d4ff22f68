"""Regression on a factor whose items were fitted first: arrays in, frozen records out."""
