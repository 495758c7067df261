"""Networks that only a `-paper` recipe uses."""
