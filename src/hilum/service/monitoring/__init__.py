"""Noticing when a scanner's films, or the readings of them, have changed."""
