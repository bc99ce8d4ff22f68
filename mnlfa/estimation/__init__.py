"""Marginal maximum likelihood for the MNLFA. Arrays go in, and frozen records come out.

docs/estimation.md gives the model, the notation and the method.
"""
