"""Moderated nonlinear factor analysis (MNLFA) and regression on its scores."""
