"""Scoring readers and auditing data."""
