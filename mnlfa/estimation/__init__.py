"""Marginal maximum likelihood for the MNLFA. Arrays go in, and frozen records come out.

docs/notation.md gives the model and the names, and docs/estimation.md the method.
"""
