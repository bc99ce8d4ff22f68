"""Figures for any design. Each kind has a file, and ``drawing`` chooses among them."""
