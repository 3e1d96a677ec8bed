"""flowrun's own tool loop."""
