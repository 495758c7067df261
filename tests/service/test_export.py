import io

import cv2
import numpy as np
import pytest
from dicom_peers import NAME, PATIENT, content, film
from drawn_chests import draw_chest
from drawn_models import write_chest_model
from web_phantoms import LESION, open_ward, painted, png, reading, region

from hilum.data import read_manifest
from hilum.film import load_mask
from hilum.reading import Reading
from hilum.reading.reading import load_readings

ward = pytest.fixture(open_ward, name="ward")


def review(client, number, **marks):
    change = {"version": 0, "rater": "Ada", "marks": marks}
    client.put(f"/api/review/worklist/films/{number}", json=change).raise_for_status()


def exported(ward, client, **query):
    answer = client.get("/api/readings/export", params=query).raise_for_status()
    return ward.unpacked(answer.content).path.parent


def test_the_export_has_every_reading_and_only_finished_reviews_as_labels_and_names_nobody(ward):
    painted_on, begun, untouched, lost = (
        ward.admit(patient_id="MRN-4711", name="Okafor.png") for _ in range(4)
    )
    ward.report(ward.store.add(content(film(StationName="CR1", StudyDate="20200314")))[0].id, reading())
    ward.store.add(io.BytesIO(png()))
    client = ward.client()
    review(client, painted_on, done=True, mask=painted(LESION, (0, 0, 9, 9)))
    review(client, begun, mask=painted(LESION))
    (ward.store.folder(lost) / "reading.json").unlink()
    folder = exported(ward, client)

    rows, readings = read_manifest(folder / "films.csv").rows, list(load_readings(folder / "readings.jsonl"))
    assert [row.path for row in rows] == [
        ward.store.path(number) for number in (painted_on, begun, untouched, 5)
    ]
    assert [each.source for each in readings] == [row.file for row in rows]
    assert [(row.finding("pneumonia"), bool(row.opacity_mask)) for row in rows] == [
        (True, True),
        *[(None, False)] * 3,
    ]
    assert np.array_equal(load_mask(rows[0].opacity_mask), region(LESION, (0, 0, 9, 9)))
    assert np.array_equal(load_mask(folder / readings[0].masks["opacity"]), region(LESION))
    assert rows[0].patient == rows[1].patient != rows[3].patient
    assert (rows[3].label("scanner"), rows[3].label("month")) == ("CR1", "2020-03")
    assert f"Film {lost} is left out" in (folder / "left-out.txt").read_text()
    every_byte = b"".join(path.read_bytes() for path in folder.rglob("*.*"))
    assert not [
        text for text in (NAME, PATIENT, "MRN-4711", "Okafor", "dicom-") if text.encode() in every_byte
    ]
    assert client.get("/api/readings/export?finding=mass").status_code == 422


@pytest.mark.parametrize("identified", [False, True])
def test_evaluate_and_calibrate_take_the_export_as_it_is(ward, hilum_command, identified):
    client, generator = ward.client(), np.random.default_rng(0)
    for number in range(1, 27):
        sick = number % 2
        ward.store.add(
            io.BytesIO(cv2.imencode(".png", np.uint8(255 * draw_chest(generator, sick)[0]))[1].tobytes())
        )
        ward.report(
            number,
            Reading(
                source="film",
                pneumonia={
                    "probability": 0.2 + 0.6 * sick,
                    "threshold": 0.5,
                    "decision": ["negative", "positive"][sick],
                },
            ),
        )
        presence = "present" if sick or number > 22 else "absent"  # the model misses 2 of 15
        review(client, number, done=True, findings={"pneumonia": {"presence": presence}})
    folder = exported(ward, client, identified=identified)
    assert len(list(folder.glob("films/*.png"))) == 26 * identified
    scored = hilum_command(
        "evaluate",
        "readings.jsonl",
        "--truth",
        "films.csv",
        "--by",
        "month",
        "--resamples",
        100,
        "--out",
        "scores",
        cwd=folder,
    )
    assert scored.returncode == 0 and f"{13 / 15:.3f}" in scored.stdout and "changed" not in scored.stdout, (
        scored
    )
    model = write_chest_model(ward.folder / "model")
    calibrated = hilum_command("calibrate", "films.csv", "--model", model, "--out", "calibrated", cwd=folder)
    assert calibrated.returncode == 0 and (folder / "calibrated").is_dir(), calibrated
