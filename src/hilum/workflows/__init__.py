"""Whole jobs that read inputs and write a folder of results."""
