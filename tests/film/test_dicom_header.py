import pytest
from film.phantoms import levels, save_dicom
from pydicom import Dataset, uid

from hilum.film import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, of the values that are not valid

DETECTOR = {"ImagerPixelSpacing": [0.2, 0.2]}
FACTOR = {"EstimatedRadiographicMagnificationFactor": 1.25}
DISTANCES = {"DistanceSourceToDetector": 1800, "DistanceSourceToPatient": 1500}


@pytest.fixture
def film_with(tmp_path):
    return lambda attributes: load(save_dicom(tmp_path / "film", levels(8), **attributes))


def sequence(**attributes):
    item = Dataset()
    item.update(attributes)
    return [item]


@pytest.mark.parametrize(
    ("attributes", "spacing"),
    [
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.3]}, (0.1, 0.2)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.3]}, (0.3, 0.3)),
        ({"NominalScannedPixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        ({"ImagePlanePixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        (
            {"SharedFunctionalGroupsSequence": sequence(PixelMeasuresSequence=sequence(PixelSpacing=[1, 2]))},
            (1, 2),
        ),
        (
            {
                "PerFrameFunctionalGroupsSequence": sequence(
                    FramePixelDataPropertiesSequence=sequence(**DETECTOR)
                )
            },
            (0.2, 0.2),
        ),
        ({"DetectorElementSpacing": [0.1, 0.1]}, None),  # elements may be binned into pixels
        ({"PixelSpacing": [139, 139]}, None),
        ({"PixelSpacing": 0.2}, None),
        ({}, None),
        ({"PixelSpacing": [0.14, 0.14], "SOPClassUID": uid.SecondaryCaptureImageStorage}, None),
        ({"PixelSpacing": [4.5, 4.5], "SOPClassUID": uid.SecondaryCaptureImageStorage}, (4.5, 4.5)),
    ],
)
def test_spacing_is_given_only_where_it_can_be_believed(film_with, attributes, spacing):
    assert film_with(attributes).spacing == spacing


def test_shrunk_rsna_films_have_no_spacing(shared):
    assert {load(path).spacing for path in (shared / "films/rsna").glob("*.dcm")} == {None}


@pytest.mark.parametrize(
    ("attributes", "mm_in_patient"),
    [
        (DETECTOR | FACTOR | DISTANCES, 0.16),
        (DETECTOR | DISTANCES, 0.2 / 1.2),
        (DETECTOR | DISTANCES | {"EstimatedRadiographicMagnificationFactor": 1}, 0.2 / 1.2),
        ({"NominalScannedPixelSpacing": [0.2, 0.2]} | FACTOR, 0.16),
        (DETECTOR | FACTOR | {"PixelSpacing": [0.2001, 0.2001]}, 0.2001 / 1.25),
        (DETECTOR | FACTOR | {"PixelSpacing": [0.16, 0.16]}, 0.16),
        (FACTOR | {"PixelSpacing": [0.16, 0.16], "PixelSpacingCalibrationType": "FIDUCIAL"}, 0.16),
        (DETECTOR | FACTOR | {"PixelSpacingCalibrationType": "GEOMETRY"}, 0.16),
    ],
)
def test_magnification_is_taken_out_exactly_once(film_with, attributes, mm_in_patient):
    film = film_with(attributes)
    assert film.spacing[0] / film.magnification == pytest.approx(mm_in_patient)


@pytest.mark.parametrize(
    "attributes",
    [
        DETECTOR,
        FACTOR,
        FACTOR | {"PixelSpacing": [0.2, 0.2]},
        DETECTOR | FACTOR | {"PixelSpacing": [0.4, 0.4]},
        DETECTOR | {"EstimatedRadiographicMagnificationFactor": 0},
        DETECTOR | DISTANCES | {"DistanceSourceToPatient": 0},
        DETECTOR | DISTANCES | {"DistanceSourceToPatient": 150},
        DETECTOR | DISTANCES | {"DistanceSourceToPatient": 1800},
    ],
    ids=["no factor", "no spacing", "perhaps calibrated", "resized", "0", "0 mm", "cm", "in the detector"],
)
def test_a_magnification_that_the_header_leaves_open_is_unknown(film_with, attributes):
    assert film_with(attributes).magnification is None


@pytest.mark.parametrize(
    ("attributes", "age"),
    [
        ({"PatientAge": "058Y", "PatientBirthDate": "20000101", "StudyDate": "20200101"}, 58),
        ({"PatientAge": "51"}, 51),
        ({"PatientAge": "018M"}, 1.5),
        ({"PatientAge": "000D"}, 0),
        ({"PatientBirthDate": "20020301", "StudyDate": "20200301"}, 18),
        ({"PatientBirthDate": "20020302", "StudyDate": "20200301"}, 17),
        ({"PatientAge": "000Y", "PatientBirthDate": "1960.05.04", "AcquisitionDate": "20200101"}, 59),
        ({"PatientBirthDate": "20200101", "StudyDate": "20200702"}, pytest.approx(0.5, abs=0.01)),
        ({"PatientBirthDate": "19000101", "StudyDate": "20200101"}, None),
        ({"PatientBirthDate": "20210101", "StudyDate": "20200101"}, None),
        ({"PatientAge": "999Y", "PatientBirthDate": "00000000", "StudyDate": "20200101"}, None),
        ({"PatientAge": "", "PatientBirthDate": "19600101"}, None),
    ],
)
def test_age(film_with, attributes, age):
    assert film_with(attributes).age == age
