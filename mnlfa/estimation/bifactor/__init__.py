"""The bifactor model of binary and ordinal items, and posteriors of its primary dimension.

Given the primary dimension the subdomains are independent, so each needs only a two-dimensional
integral (Gibbons and Hedeker, 1992). Items with no subdomain form a last one whose loadings are 0.
"""
