"""The kinds of item. Each file holds all that is particular to one.

An answer's log-likelihood depends on the predictor u = intercept + loading * eta, and on at most
one more number, w. For kernels, each family has:

``curve``      what is constant over eta, as a ``Curve``
``at``         the log-likelihood at some values of eta, and its derivatives by u and by w
``curvature``  from those derivatives, minus the second ones: by u twice, by u and w, by w twice

The rest of each file is for Python, and is named by the ``Family`` protocol.
"""
