"""Exploratory factor analysis of categorical items: arrays in, frozen records out."""
