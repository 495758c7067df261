"""The file formats. `dicom`, `jpeg`, `pillow`, `png` and `tiff` each give `film(file)` and `size(file)`.

`dicom` and `tiff` also give `labels(file)`: the pixels as they are stored, and not as they are to be shown.
"""

import warnings

# These libraries warn of each oddity in a header, and quote it, patient data and all. The filter is set
# once, because `warnings.catch_warnings` is not thread-safe.
warnings.filterwarnings(
    "ignore", category=UserWarning, module=r"hilum\.film\.formats|pydicom\.|PIL\.TiffImagePlugin"
)
