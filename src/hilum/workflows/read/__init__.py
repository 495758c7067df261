"""Reading many films into a folder, in worker processes, so that a stopped run can be resumed."""
