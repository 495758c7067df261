"""The objects as a PACS, a validator and a viewer see them."""

import re
import shutil

import highdicom as hd
import numpy as np
import pydicom
import pytest
from film.phantoms import COLUMNS, ROWS, levels, phantom, rgb, table
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from read_phantoms import PhantomReader, phantom_reading, save_film

from hilum.data.inputs import gather_inputs
from hilum.film import load
from hilum.reading import Lesion, Reading
from hilum.reading.screening import MIRRORED
from hilum.report.dicom import concepts, dicom_results, is_own_result
from hilum.workflows.read.batch import read_batch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's and highdicom's, of odd headers

ALL = ["OT", "PR", "SEG", "SR"]


def references(result):
    """The classes, and the instances, that an object refers to."""
    keywords = "ReferencedSOPClassUID", "ReferencedSOPInstanceUID"
    return tuple({each.value for each in result.iterall() if each.keyword == name} for name in keywords)


def texts(path):
    return [each.value for each in pydicom.dcmread(path).iterall() if each.keyword == "TextValue"]


def test_real_films_get_valid_results_on_their_own_pixels(shared, tmp_path, hilum_command, faults):
    films = [
        shared / "dicom",
        shared / "films/hannover/00870a9c.png",
        min((shared / "films/rsna").glob("*.dcm")),
    ]
    assert hilum_command("read", *films, "--out", tmp_path, "--format", "dicom").returncode == 0
    reports = sorted((tmp_path / "dicom").glob("*.report.dcm"))
    assert len(reports) == len(gather_inputs(films).films)
    for path in (tmp_path / "dicom").iterdir():
        inherited = path.name.startswith("CR-Modality")  # its own UID is malformed
        assert [
            each for each in faults(path) if not (inherited and re.search("UID|invalid data", each))
        ] == []

    # This film is MONOCHROME1, and is decoded at a reduced resolution.
    source = pydicom.dcmread(shared / "dicom/RG1_J2KI", stop_before_pixels=True)
    frames = pydicom.dcmread(tmp_path / "dicom/RG1_J2KI.segmentation.dcm").pixel_array
    assert frames.shape == (2, source.Rows, source.Columns)
    assert np.array_equal(frames[0], load(tmp_path / "masks/RG1_J2KI.lungs.png").pixels)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"PatientID": None, "Modality": None},
        {"FrameOfReferenceUID": "1.2.9", "PixelSpacing": [0.2, 0.3]},
        {"PatientSex": "male", "StudyDate": "2020.03.01", "PatientBirthDate": "unknown", "StudyTime": "9h"},
        {"StudyDate": "20200301-", "StudyTime": "10-11"},
        {"SOPClassUID": uid.CTImageStorage},
        {"SOPClassUID": uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "NumberOfFrames": 1},
        {"values": rgb(levels(8)), "SOPClassUID": uid.SecondaryCaptureImageStorage},
    ],
)
def test_results_are_valid_in_the_films_study_and_refer_to_it(film_file, saved_results, faults, attributes):
    source = pydicom.dcmread(film_file(**attributes))
    paths = saved_results(source.filename)
    assert list(paths) == ALL
    for path in paths.values():
        result = pydicom.dcmread(path)
        assert faults(path) == []
        assert (result.StudyInstanceUID, result.PatientID) == ("1.2.1", source.get("PatientID", ""))
        assert references(result) == ({source.SOPClassUID}, {source.SOPInstanceUID})
        assert result.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian
        assert result.ContentQualification == "RESEARCH" and "research" in result.SeriesDescription
        assert is_own_result(result) and "FrameOfReferenceUID" not in result
    assert not is_own_result(source)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Jürgen"),
        ("ISO_IR 144", "Люксембург^Роза"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
        ("ISO_IR 192", "Nguyễn^Ánh"),
    ],
)
def test_names_survive_in_the_films_character_set_or_in_utf8(film_file, saved_results, character_set, name):
    source = film_file(SpecificCharacterSet=character_set, PatientName=name, StudyDescription=name[-2:])
    for path in saved_results(source, corrections=("turned 180°",)).values():
        result = pydicom.dcmread(path)
        assert result.get_item("PatientName").value == pydicom.dcmread(source).get_item("PatientName").value
        assert (result.SpecificCharacterSet, result.StudyDescription) == (character_set, name[-2:])

    lesion = Lesion(box=(1, 1, 9, 9), score=0.5, type="浸润\\Verdichtung, größer als üblich")
    report = hd.sr.srread(saved_results(source, lesions=(lesion,))["SR"])
    assert (report.PatientName, report.StudyDescription) == (name, name[-2:])
    meaning = report.content.get_planar_roi_measurement_groups()[0].finding_type.meaning
    assert meaning == "浸润/Verdichtung, größer als üblich"


@pytest.mark.parametrize("probability", [0.9, 0.1])
def test_the_segmentation_holds_the_masks_though_a_frame_ends_within_a_byte(
    film_file, saved_results, probability
):
    reading = phantom_reading(probability, width=67, height=45)
    segmentation = hd.seg.segread(saved_results(film_file(levels(12)[:45, :67]), reading)["SEG"])
    masks = segmentation.get_pixels_by_source_instance(["1.2.3"])[0]
    for name, mask in (("Lungs", reading.lungs), ("Opacity", reading.opacity)):
        (number,) = segmentation.get_segment_numbers(segment_label=name)
        assert np.array_equal(masks[..., number - 1], mask)
    assert segmentation.SegmentsOverlap == ("YES" if probability > 0.5 else "NO")


@pytest.mark.parametrize(("probability", "word"), [(0.9, "Present"), (0.5, "Undetermined"), (0.1, "Absent")])
def test_the_report_codes_the_decision_and_names_the_model(film_file, saved_results, probability, word):
    path = saved_results(film_file(), probability=probability)["SR"]
    content = hd.sr.srread(path).content
    film, grade, severity = content.get_image_measurement_groups()
    assert film.get_qualitative_evaluations(concepts.PNEUMONIA)[0].value.meaning == word
    assert [each.value for each in film.get_measurements()] == [100 * probability, 50]
    assert [each.value for each in grade.get_measurements()] == [
        100 - 100 * probability,
        100 * probability,
        0,
        0,
    ]
    opaque = {
        (each.finding_sites[0].laterality.meaning, each.finding_sites[0].value.meaning): each.value
        for each in severity.get_measurements(concepts.INVOLVED)
        if each.value
    }
    sick = word != "Absent"
    assert opaque == ({("Bilateral", "Lung"): 10, ("Right", "Lower zone of lung"): 57} if sick else {})
    assert len(content.get_planar_roi_measurement_groups()) == sick
    assert "model=phantom@000000" in texts(path)


def test_a_box_stays_in_the_stored_pixels_of_a_turned_film(film_file, saved_results):
    lesion = Lesion(
        box=(5, 10, 30.5, 20), score=0.75, type="GGO", side="left", zone="upper", size_mm=(51, 20)
    )
    paths = saved_results(film_file(), lesions=(lesion,), corrections=("turned 90° clockwise",))
    corners = [5, 10, 30.5, 10, 30.5, 20, 5, 20, 5, 10]
    (drawn,) = pydicom.dcmread(paths["PR"]).GraphicAnnotationSequence[0].GraphicObjectSequence
    assert (drawn.GraphicData, drawn.GraphicAnnotationUnits) == (corners, "PIXEL")
    (group,) = hd.sr.srread(paths["SR"]).content.get_planar_roi_measurement_groups()
    assert group.roi.value.ravel().tolist() == corners
    assert group.finding_type == codes.DCM.GroundGlassOpacity
    assert group.finding_sites[0].laterality == codes.SCT.Left
    assert [each.value for each in group.get_measurements()] == [75, 51, 20]


WINDOW = {"WindowCenter": [2048, 100], "WindowWidth": [4096, 50]}
SQUARES = np.rint(np.linspace(0, 1, 4096) ** 2 * 65535).astype(np.uint16)


@pytest.mark.parametrize(
    ("values", "attributes", "corrections"),
    [
        (levels(12), WINDOW, ()),
        (4095 - levels(12), WINDOW | {"PhotometricInterpretation": "MONOCHROME1"}, ()),
        (4095 - levels(12), WINDOW, ("inverted from a negative",)),
        (levels(10), WINDOW | {"RescaleSlope": 4, "RescaleIntercept": 0}, ()),
        (np.rint(phantom() ** 0.5 * 4095).astype(np.uint16), {"VOILUTSequence": table(0, SQUARES)}, ()),
        (np.rint(phantom() ** 0.5 * 4095).astype(np.uint16), {"ModalityLUTSequence": table(0, SQUARES)}, ()),
        (np.rot90(levels(12), 1), {}, ("turned 90° clockwise",)),
        (np.rot90(levels(12), 2), {}, ("turned 180°",)),
        (np.rot90(levels(12), -1), {}, ("turned 90° anticlockwise",)),
        (levels(12)[:, ::-1], {}, (MIRRORED,)),
        (np.rot90(levels(12)[:, ::-1], 1), {}, ("turned 90° clockwise", MIRRORED)),
        (np.rot90(levels(12)[:, ::-1], -1), {}, ("turned 90° anticlockwise", MIRRORED)),
    ],
)
def test_dcmtk_shows_the_film_upright_and_bone_bright_under_the_presentation_state(
    film_file, saved_results, rendered, faults, values, attributes, corrections
):
    source = film_file(values, BitsStored=12, **attributes)
    state = saved_results(source, corrections=corrections)["PR"]
    assert faults(state) == []
    np.testing.assert_allclose(rendered(source, state), phantom(), atol=0.02)

    # The stored pixels that the state puts at the corners are the upright film's corners.
    area = pydicom.dcmread(state).DisplayedAreaSelectionSequence[0]
    corners = area.DisplayedAreaTopLeftHandCorner, area.DisplayedAreaBottomRightHandCorner
    if corrections and "inverted" not in corrections[0]:
        assert [values[y - 1, x - 1] for x, y in corners] == [levels(12)[0, 0], levels(12)[-1, -1]]


def test_uids_repeat_for_one_film_and_model_and_differ_otherwise(film_file):
    def uids(path, **changes):
        results = dicom_results(path, phantom_reading(width=COLUMNS, height=ROWS, **changes))
        return [each for result in results for each in (result.SOPInstanceUID, result.SeriesInstanceUID)]

    first = uids(film_file())
    assert len(set(first)) == 8
    assert uids(film_file(syntax=uid.ImplicitVRLittleEndian), source="renamed") == first
    assert not {*first} & {*uids(film_file(), model="phantom@111111")}
    assert not {*first} & {*uids(film_file(), status="error", reason="cut short")}
    assert not {*first} & {*uids(film_file(SOPInstanceUID="1.2.4"))}
    assert not {*first} & {*uids(film_file(PatientID="corrected"))}
    assert not {*first} & {*uids(film_file(), corrections=(MIRRORED,))}
    other_pixels = phantom_reading().pneumonia.model_copy(update={"probability": 0.777})
    assert not {*first} & {*uids(film_file(), pneumonia=other_pixels)}


@pytest.mark.parametrize(
    ("attributes", "cut"),
    [({}, -2000), ({"PixelData": None}, None), ({"Rows": None}, None), ({"NumberOfFrames": 5}, None)],
)
def test_a_film_with_broken_pixels_gets_a_report_that_says_why(
    film_file, saved_results, faults, attributes, cut
):
    source = film_file(**attributes)
    source.write_bytes(source.read_bytes()[:cut])
    reading = PhantomReader().read(source)
    ((kind, path),) = saved_results(source, reading).items()
    report = pydicom.dcmread(path)
    assert (kind, faults(path), reading.status) == ("SR", [], "error")
    assert f"Not read: {reading.reason}." in texts(path)
    assert (report.PatientID, report.StudyInstanceUID, references(report)[1]) == ("P1", "1.2.1", {"1.2.3"})


def test_an_unsuitable_film_gets_a_report_without_findings(film_file, saved_results):
    source = film_file()
    reading = Reading(source="a", status="unsuitable", reason="it is a lateral view", film=load(source))
    (path,) = saved_results(source, reading).values()
    (group,) = hd.sr.srread(path).content.get_image_measurement_groups()
    assert [each.value for each in group.get_qualitative_evaluations()] == [codes.DCM.NotAttempted]
    assert "Not read: it is a lateral view." in texts(path)


def test_a_file_that_is_no_image_gets_a_report_that_refers_to_nothing(tmp_path, saved_results, faults):
    (tmp_path / "a.dcm").write_text("no film")
    (path,) = saved_results(tmp_path / "a.dcm", PhantomReader().read(tmp_path / "a.dcm")).values()
    assert (faults(path), references(pydicom.dcmread(path))) == ([], (set(), set()))


def test_a_png_becomes_a_study_of_its_own(tmp_path, saved_results, faults):
    source = save_film(tmp_path / "Röntgen.png")
    paths = saved_results(source, PhantomReader().read(source))
    film, *results = map(pydicom.dcmread, paths.values())
    assert list(paths) == ["film", *ALL] and [*map(faults, paths.values())] == [[]] * 5
    assert np.array_equal(film.pixel_array, np.rint(255 * load(source).pixels))
    assert film.StudyDescription == "Röntgen.png"
    for result in results:
        assert (result.StudyInstanceUID, result.PatientID) == (film.StudyInstanceUID, film.PatientID)
        assert references(result)[1] == {film.SOPInstanceUID}
    other = dicom_results(save_film(tmp_path / "b.png", 0.8), phantom_reading())[0]
    assert other.PatientID != film.PatientID and other.StudyInstanceUID != film.StudyInstanceUID


def test_dcmtk_reads_the_report_of_a_film_whose_uids_are_malformed(film_file, saved_results, tool):
    paths = saved_results(film_file(SOPInstanceUID="000a312787f2", StudyInstanceUID="5776db0cec75"))
    assert "Lesion 1" in tool("dsrdump", paths["SR"])
    for result in map(pydicom.dcmread, paths.values()):
        assert (result.StudyInstanceUID, references(result)[1]) == ("5776db0cec75", {"000a312787f2"})


def test_a_dicom_film_without_a_series_is_copied_into_its_study(film_file, saved_results):
    film = pydicom.dcmread(saved_results(film_file(SeriesInstanceUID=None))["film"])
    assert (film.PatientID, film.StudyInstanceUID) == ("P1", "1.2.1")


def test_a_model_without_masks_or_boxes_gets_no_segmentation(film_file, saved_results, faults):
    paths = saved_results(film_file(), lungs=None, opacity=None, lesions=None, severity=None, classes=None)
    assert list(paths) == ["OT", "PR", "SR"] and not any(map(faults, paths.values()))


def test_results_are_not_read_as_films_and_replace_no_film(tmp_path, film_file, tool, monkeypatch):
    monkeypatch.setattr("hilum.workflows.read.batch.Reader", PhantomReader)
    ward = tmp_path / "ward"
    save_film(ward / "a.png")
    (ward / "dicom").mkdir()
    theirs = shutil.move(film_file(), ward / "dicom/a.capture.dcm")
    before = theirs.read_bytes()
    assert len(read_batch(ward, ward, formats="dicom")) == 2
    tool("dcmconv", "+ti", ward / "dicom/a-2.capture.dcm", ward / "IM0001")  # as a PACS might export it
    files = sorted(ward.rglob("*"))
    assert len(read_batch(ward, ward, formats="dicom")) == 2
    assert sorted(ward.rglob("*")) == files and theirs.read_bytes() == before


def test_public_codes_mean_what_pydicoms_dictionaries_say():
    values = [*vars(concepts).values()]
    values += [each for value in values if isinstance(value, dict) for each in value.values()]
    ours = {
        each for each in values if isinstance(each, Code) and each.scheme_designator in ("SCT", "DCM", "LN")
    }
    known = {
        (scheme, code.value, code.meaning.lower())
        for scheme in ("SCT", "DCM", "LN")
        for code in getattr(codes, scheme).concepts.values()
    }
    unknown = {
        each.meaning
        for each in ours
        if (each.scheme_designator, each.value, each.meaning.lower()) not in known
    }
    assert unknown == {"Pneumonia", "Lung consolidation"}  # SNOMED CT concepts that DICOM does not use
