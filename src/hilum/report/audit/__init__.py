"""An audit as JSON, as a page and in the terminal."""

from hilum.report.audit.page import audit_outputs, write_audit, write_files
from hilum.report.audit.terminal import print_audit

__all__ = ["audit_outputs", "print_audit", "write_audit", "write_files"]
