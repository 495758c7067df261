"""Manifests, annotation formats and splits."""
