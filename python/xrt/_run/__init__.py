"""xrt.load."""
