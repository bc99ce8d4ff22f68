"""A shortcut for complete binary answers from persons who share a few patterns of covariates.

It gives what ``general`` gives, several times as fast, and the tests hold the two equal.
"""
