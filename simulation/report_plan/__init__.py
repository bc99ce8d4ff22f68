"""What a design asks of its report. Nothing here affects the stored rows."""
