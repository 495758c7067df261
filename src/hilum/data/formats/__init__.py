"""Readers and writers of other people's annotation formats, a module for each."""
