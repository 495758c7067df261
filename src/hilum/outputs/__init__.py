"""The one rule for users' files.

A command replaces or removes only what an earlier run of it wrote and nobody has edited since. Anything else
that is in the way stops it, unless it is told to `overwrite`. An input is never replaced.
"""

from hilum.outputs.writing import Outputs, output_file, output_folder

__all__ = ["Outputs", "output_file", "output_folder"]
