"""The likelihood for items of any family, with missing answers and any covariates.

An *entry* is one answer to one item. The rows of a batch have the same item slots, and share the
tables of their entries. Work follows the answers that were given.
"""
