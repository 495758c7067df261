"""Pictures, pages and tables for people."""

RESEARCH_ONLY = "For research only. Not a medical device, and not for patient care."
