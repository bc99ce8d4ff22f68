"""Performance measures, tables and figures, made from stored rows alone."""
