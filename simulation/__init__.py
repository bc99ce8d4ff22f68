"""Run simulation studies: design, cells, replications and stored rows."""
