"""An audit as JSON, as a page and in the terminal."""

from hilum.report.audit.page import prepare_folder, write_audit
from hilum.report.audit.terminal import print_audit

__all__ = ["prepare_folder", "print_audit", "write_audit"]
