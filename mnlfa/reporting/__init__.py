"""What every report shares: the look of figures, tables for print, and the page."""
