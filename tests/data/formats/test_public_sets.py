import csv
import gzip
from collections import Counter

import pytest

from hilum.data import Box, read_manifest
from hilum.errors import HilumError

VINDR = (
    "image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max",
    "a,Lung Opacity,7,R1,100,100,300,300",
    "a,Consolidation,4,R2,120,100,320,300",
    "a,Cardiomegaly,3,R2,300,400,600,600",
    "a,No finding,14,R3,,,,",
    "b,No finding,14,R1,,,,",
    "b,Cardiomegaly,3,R2,300,400,600,600",
)


def excerpt(source, target, *ids):
    """The header of a large table, and its rows for some ids."""
    with gzip.open(source, "rt") as table:
        target.write_text("".join(line for n, line in enumerate(table) if n == 0 or line.startswith(ids)))


def test_rsna_gives_the_labels_that_the_test_films_were_published_with(shared, imported):
    rows, notes = imported(shared / "formats/rsna", images=shared / "films/rsna")
    truth = {row.path.name: row for row in read_manifest(shared / "films/films.csv") if row.source == "rsna"}
    assert {row.path.name for row in rows} == truth.keys()
    for row in rows:
        assert row.boxes == truth[row.path.name].boxes
        for column in ("source", "pneumonia", "finding", "view", "age", "sex"):
            assert row.label(column) == truth[row.path.name].label(column)
    assert f"left out: {26_684 - len(truth):,}" in notes


def test_siim_joins_its_two_tables_and_has_the_published_counts(shared, imported):
    rows, notes = imported(*(shared / "formats/siim").iterdir())
    assert (len(rows), sum(len(row.boxes or ()) for row in rows)) == (6334, 7853)
    grades = Counter({row.label("study"): row.label("grade") for row in rows}.values())
    assert grades == {"negative": 1676, "typical": 2855, "indeterminate": 1049, "atypical": 474}
    assert all((row.boxes == ()) == (row.label("grade") == "negative") for row in rows)
    assert len({row.patient for row in rows}) == 6054
    assert "none of the films" in notes


def test_resized_siim_films_need_their_original_sizes(shared, imported, picture, text_file):
    images = picture("small/train/000a312787f2_image.png", 256, 256).parent
    with pytest.raises(HilumError, match="`sizes`"):
        imported(shared / "formats/siim", images=images)
    text_file("small/meta.csv", "image_id,dim0,dim1,split", "000a312787f2,3488,4256,train")
    (row,), _ = imported(shared / "formats/siim", images=images)
    assert row.boxes[0][:2] == pytest.approx((789.28836 * 256 / 4256, 582.43035 * 256 / 3488), abs=1e-3)
    assert row.number("aspect") == 1.22


def test_half_of_siim_asks_for_the_other_half(text_file, imported):
    with pytest.raises(HilumError, match="half of SIIM's labels"):
        imported(text_file("i.csv", "id,boxes,label,StudyInstanceUID", "a_image,,none 1 0 0 1 1,s"))


@pytest.fixture
def nih(shared, tmp_path, picture, text_file):
    with (shared / "formats/nih/BBox_List_2017.csv").open() as table:
        name, _, *box = next(row for row in csv.reader(table) if row[1] == "Pneumonia")[:6]
    (tmp_path / "BBox_List_2017.csv").write_bytes((shared / "formats/nih/BBox_List_2017.csv").read_bytes())
    names = [name, "00013118_008.png", "00000002_000.png"]
    excerpt(shared / "formats/nih/Data_Entry_2017_v2020.csv.gz", tmp_path / "Data_Entry.csv", *names)
    for index, each in enumerate(names):
        picture(f"images_00{index}/images/{each[:-3]}jpg", 512, 512)
    text_file("test_list.txt", name)
    return name[:-4], [float(side) / 2 for side in box]


def test_nih_scales_boxes_and_leaves_films_with_other_diseases_unknown(nih, imported, tmp_path):
    name, (x, y, width, height) = nih
    rows, notes = imported(tmp_path)
    films = {row.path.stem: row for row in rows}
    assert films[name].boxes[0][:4] == pytest.approx((x, y, x + width, y + height), abs=1e-3)
    assert (films[name].label("pneumonia"), films[name].split) == ("1", "test")
    normal, other = films["00000002_000"], films["00013118_008"]
    assert (normal.boxes, normal.label("pneumonia"), normal.patient, normal.number("age")) == (
        (),
        "0",
        "nih-2",
        80,
    )
    assert other.boxes is other.label("pneumonia") is None
    assert [other.finding(name) for name in ("atelectasis", "hernia")] == [True, False]
    assert [box.type for box in other.finding_boxes] == ["atelectasis"] and normal.boxes_of("mass") == ()
    assert "other findings' boxes: 1 atelectasis" in notes


def test_vindr_keeps_each_finding_with_its_fused_boxes(text_file, imported):
    more = [
        "c,Nodule/Mass,8,R1,5,5,9,9",
        "c,Pleural effusion,10,R1,0,0,20,20",
        "c,Pleural effusion,10,R2,2,0,22,20",
    ]
    (sick, doubtful, other), _ = imported(text_file("train.csv", *VINDR, *more), rename={"*": "pneumonia"})
    assert [box.type for box in sick.boxes] == ["pneumonia"] and sick.boxes_of("consolidation")
    assert (doubtful.boxes, doubtful.finding("cardiomegaly"), doubtful.finding("mass")) == ((), None, False)
    assert other.finding("mass") is other.finding("nodule") is None
    assert other.boxes_of("effusion") == (Box(1, 0, 21, 20, "effusion", "person", 1),)
    assert [other.finding(name) for name in ("effusion", "abnormal", "pneumonia")] == [True, True, False]


@pytest.mark.parametrize("raters", [None, "consensus"])
def test_one_film_under_two_ids_makes_them_one_patient(text_file, imported, raters):
    lines = [f"{patient},0,Pneumonia,PA,X-ray,{film}.jpg" for patient, film in ("1a", "2a", "2b", "1c", "3d")]
    rows, notes = imported(
        text_file("m.csv", "patientid,offset,finding,view,modality,filename", *lines), raters=raters
    )
    assert [row.patient for row in rows] == ["cohen-1"] * 3 + ["cohen-3"]
    assert "given one id: 1" in notes


def test_vindr_raters_stay_apart_including_one_who_found_nothing(text_file, imported):
    rows, _ = imported(text_file("train.csv", *VINDR), raters="apart")
    assert [(row.label("rater"), row.label("pneumonia"), len(row.boxes)) for row in rows[:3]] == [
        ("R1", "1", 1),
        ("R2", "1", 1),
        ("R3", "0", 0),
    ]
    assert rows[0].boxes == (Box(100, 100, 300, 300, "opacity", "person", None, "R1"),)


def test_vindr_types_are_merged_before_the_consensus(text_file, imported):
    (sick, well), _ = imported(text_file("train.csv", *VINDR), rename={"*": "pneumonia"}, min_raters=2)
    assert sick.boxes == (Box(110, 100, 310, 300, "pneumonia", "person", 0.667),)
    assert (sick.label("pneumonia"), sick.label("finding")) == ("1", "cardiomegaly|consolidation|opacity")
    assert (well.boxes, well.label("pneumonia"), well.label("finding")) == ((), "0", "cardiomegaly")


def test_a_positive_film_on_whose_boxes_nobody_agrees_is_not_a_known_negative(text_file, imported):
    (sick, _), _ = imported(text_file("train.csv", *VINDR), min_raters=2)
    assert (sick.label("pneumonia"), sick.boxes) == ("1", None)


def test_cohen_marks_what_is_not_a_frontal_film(text_file, picture, imported, tmp_path):
    text_file(
        "metadata.csv",
        "patientid,offset,sex,age,finding,view,modality,folder,filename,license,clinical_notes,",
        '2a,-3,M,65,Pneumonia/Viral/COVID-19,AP Supine,X-ray,images,a.jpg,CC BY,"fever, cough",',
        "2b,,,,Pneumonia/Viral/COVID-19,L,X-ray,images,b.jpg,,,",
        "3,,F,,Pneumonia/Fungal/Pneumocystis,PA,X-ray,images,c.jpg,,,",
        "4,,,,todo,PA,X-ray,images,d.jpg,,,",
        "5,,,,Pneumonia/Viral/COVID-19,Axial,CT,volumes,e.nii.gz,,,",
    )
    for name in "abcd":
        picture(f"images/{name}.jpg")
    rows, notes = imported(tmp_path)
    assert [(row.patient, row.label("frontal"), row.label("triage")) for row in rows] == [
        ("cohen-2", "1", "covid"),
        ("cohen-2", "0", None),
        ("cohen-3", "1", "other"),
        ("cohen-4", "1", None),
    ]
    assert (rows[0].label("view"), rows[0].number("day"), rows[0].label("license")) == ("AP", -3, "CC BY")
    assert "CT volumes left out: 1" in notes


def test_quex_links_masks_and_lists_a_film_of_both_halves_once(picture, imported, tmp_path):
    infection, lung = (
        f"q/{half} Segmentation Data/{half} Segmentation Data" for half in ("Infection", "Lung")
    )
    for folder in ("images", "lung masks", "infection masks"):
        picture(f"{infection}/Val/COVID-19/{folder}/covid_1.png")
    for folder in ("images", "lung masks"):
        picture(f"{lung}/Train/COVID-19/{folder}/covid_1.png")
        picture(f"{lung}/Train/COVID-19/{folder}/sub-S0345_ses-E07_run-1.png")
        picture(f"{lung}/Test/Non-COVID/{folder}/non_COVID (1).png")
        picture(f"{lung}/Test/Normal/{folder}/Normal (1).png")
    rows, notes = imported(tmp_path / "q")
    assert {(row.split, row.label("triage"), bool(row.opacity_mask), row.patient) for row in rows} == {
        ("val", "covid", True, None),
        ("train", "covid", False, "sub-S0345"),
        ("test", "other", False, None),
        ("test", "normal", False, None),
    }
    assert all(row.lung_mask.is_file() and row.source == "quex" for row in rows)
    assert "listed once: 1" in notes


def test_class_folders_give_class_split_and_patient(picture, imported, tmp_path):
    picture("set/chest_xray/train/PNEUMONIA/person7_virus_1.jpeg")
    picture("set/chest_xray/train/PNEUMONIA/person7_virus_2.jpeg")
    picture("set/chest_xray/val/NORMAL/IM-0115-0001.jpeg")
    picture("set/chest_xray/val/Tuberculosis/case 9/pa.png")
    picture("set/chest_xray/val/Tuberculosis/masks/pa.png")
    rows, _ = imported(tmp_path / "set")
    assert [(row.split, row.label("finding"), row.label("pneumonia"), row.patient) for row in rows] == [
        ("train", "pneumonia", "1", "person7_virus"),
        ("train", "pneumonia", "1", "person7_virus"),
        ("val", "normal", "0", "IM-0115"),
        ("val", "tuberculosis", None, "case 9"),
    ]


def test_non_covid_is_not_called_a_disease_where_it_may_include_the_healthy(picture, imported, tmp_path):
    picture("set/COVID/1.png"), picture("set/non-COVID/1.png")
    rows, _ = imported(tmp_path / "set")
    assert [row.label("triage") for row in rows] == ["covid", None]


def test_a_vindr_box_without_a_type_does_not_make_a_healthy_film(text_file, imported):
    with pytest.raises(HilumError, match="row 2, column class_name: is empty"):
        imported(text_file("train.csv", "image_id,class_name,x_min,y_min,x_max,y_max", "a,,1,2,30,40"))


def test_an_nih_patient_is_the_same_once_pandas_has_made_the_id_a_float(text_file, imported):
    lines = ["Image Index,Finding Labels,Patient ID", "a.png,No Finding,10", "b.png,No Finding,10.0"]
    assert [row.patient for row in imported(text_file("entries.csv", *lines))[0]] == ["nih-10"] * 2
