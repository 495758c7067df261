import pytest
import SimpleITK as sitk
from ct.phantoms import CHEST, LEFT_LUNG, LESION, RIGHT_LUNG, as_ct, as_image, as_mask


@pytest.fixture(scope="session")
def phantom():
    return as_ct(CHEST)


@pytest.fixture(scope="session")
def phantom_files(phantom, tmp_path_factory):
    """A folder with the phantom's `ct.nii`, `lesion.nii` and `lungs.nii`."""
    folder = tmp_path_factory.mktemp("phantom")
    volumes = {"ct": phantom, "lesion": as_mask([LESION]), "lungs": as_mask([RIGHT_LUNG, LEFT_LUNG])}
    for name, volume in volumes.items():
        sitk.WriteImage(as_image(volume), folder / f"{name}.nii")
    return folder
