import csv
import errno
import json
import os
import re
import weakref
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from read_phantoms import PhantomReader, chest_reading, phantom_reading, save_film

import hilum
from hilum.errors import HilumError
from hilum.model.folder import model_folder
from hilum.parallel import cores
from hilum.reading import Lesion, Reading, Severity
from hilum.reading.priority import urgency
from hilum.report import terminal_table, worklist
from hilum.workflows.read import batch, resume
from hilum.workflows.read.folder import TABLES

EVERYTHING = ",".join(batch.FORMATS)


@pytest.fixture(autouse=True)
def ward(tmp_path, monkeypatch, same_process):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "Reader", PhantomReader)
    for name, probability in {"blank": 0, "clear": 0.1, "mild": 0.7, "near": 0.5, "worst": 0.9}.items():
        save_film(Path(f"ward/{name}.png"), probability)
    Path("ward/cut.dcm").touch()
    Path("ward/notes.txt").write_text("notes")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def test_a_run_writes_a_line_for_each_film_and_masks_at_its_size():
    steps = []
    run = hilum.read_batch("ward", "out", progress=lambda *step: steps.append(step))
    lines = [json.loads(line) for line in Path("out/readings.jsonl").read_text().splitlines()]
    assert [line["status"] for line in lines] == ["unsuitable", "ok", "error", "ok", "ok", "ok"]
    assert lines[-1]["source"] == "ward/worst.png"
    assert lines[-1]["masks"] == {"lungs": "masks/worst.lungs.png", "opacity": "masks/worst.opacity.png"}
    assert "masks" not in lines[0]
    assert np.array_equal(Image.open("out/masks/worst.opacity.png"), phantom_reading().opacity)
    assert (len(run), run.read, run.strays, steps[-1]) == (6, 4, 1, ("Reading", 6, 6))
    assert (
        sorted(Path("out").glob("[!.]*"))
        == list(run.files)
        == [Path("out/masks"), Path("out/readings.jsonl")]
    )


def test_a_data_frame_reads_as_its_csv_does():
    frame = pd.DataFrame(
        {"file": ["ward/worst.png", "ward/mild.png", "ward/clear.png"], "age": [40, None, 7]}
    )
    frame.assign(split=["test", "test", "val"]).to_csv("films.csv", index=False)
    hilum.read_batch("films.csv", "saved", split="test", formats="csv")
    run = hilum.read_batch(frame.iloc[:2], "out", formats="csv")
    assert len(run) == 2 and table("out/readings.csv") == table("saved/readings.csv")
    with pytest.raises(HilumError, match="read_many"):
        hilum.read_batch([np.zeros((9, 9))], "out")


def test_wide_pneumonia_comes_before_likelier_pneumonia():
    wide, likely = phantom_reading(0.7, severity=Severity(extent=6)), phantom_reading(0.99)
    assert urgency(wide) < urgency(likely) < urgency(phantom_reading(0.5, severity=Severity(extent=8)))


def test_a_pneumothorax_comes_before_the_widest_pneumonia():
    assert urgency(chest_reading(pneumothorax=0.7)) < urgency(
        phantom_reading(0.99, severity=Severity(extent=8))
    )


def test_films_of_one_name_keep_their_own_pictures():
    names = ["a/x.png", "b/x.png", "x.png", "x.dcm", "X.png", "1.2.3", "1.2.4", "=1+1.png"]
    names += ["y" * 250 + "1.png", "y" * 250 + "2.png", os.fsdecode(b"\xe9.png"), os.fsdecode(b"\xe8.png")]
    for number, name in enumerate(names):
        save_film(Path("same", name), size=(70 + number, 70))
    run = hilum.read_batch("same", "out", formats="png,html,siim")
    for reading in run:
        assert Image.open(Path("out", reading.masks["lungs"])).width == reading.width
    assert len({reading.source for reading in run}) == len(list(Path("out/overlays").iterdir())) == len(names)
    assert len({row["id"] for row in table("out/submission.csv")}) == 2 * len(names)


def test_reruns_in_the_input_folder_replace_no_film_and_read_no_output():
    save_film(Path("ward/masks/worst.lungs.png"))
    save_film(Path("ward/overlays/mild.overlay.png"))
    films = contents("ward")
    hilum.read_batch("ward", "ward", formats="png")
    first = contents("ward")
    assert len(hilum.read_batch("ward", "ward", formats=EVERYTHING)) == 8
    assert len(hilum.read_batch("ward", "ward", formats="png")) == 8
    assert films.items() <= first.items()
    assert contents("ward") == first


def test_an_earlier_mask_that_a_manifest_names_is_kept():
    hilum.read_batch("ward", "out")
    Path("films.csv").write_text("file,lung_mask\nward/worst.png,out/masks/worst.lungs.png\n")
    (reading,) = hilum.read_batch("films.csv", "out")
    assert reading.masks["lungs"] == "masks/worst-2.lungs.png"


@pytest.mark.parametrize("name", ["readings.csv", "submission.csv"])
def test_a_manifest_named_like_a_result_is_not_replaced(name):
    Path("ward", name).write_text("file\nworst.png\n")
    before = contents("ward")
    with pytest.raises(HilumError, match="is an input"):
        hilum.read_batch(Path("ward", name), Path("ward").absolute(), formats=EVERYTHING)
    assert contents("ward") == before


def test_a_users_own_report_is_not_replaced():
    Path("ward/report.html").write_text("mine")
    with pytest.raises(HilumError, match="no record"):
        hilum.read_batch("ward", "ward", formats="html")
    assert Path("ward/report.html").read_text() == "mine"
    hilum.read_batch("ward", "ward", formats="html", overwrite=True)
    assert "Worklist" in Path("ward/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [*TABLES.values(), "readings.jsonl"])
def test_a_users_file_is_not_replaced_although_it_begins_like_a_result(name):
    hilum.read_batch("ward/mild.png", "out", formats=EVERYTHING)
    Path("out", name).write_bytes(mine := Path("out", name).read_bytes() + b"mine")
    with pytest.raises(HilumError, match=f"{name} has been changed"):
        hilum.read_batch("ward/mild.png", "out", formats=EVERYTHING)
    assert Path("out", name).read_bytes() == mine


def test_readings_that_are_edited_during_a_run_are_not_replaced():
    hilum.read_batch("ward", "out")
    with pytest.raises(HilumError, match="has been changed"):
        hilum.read_batch("ward", "out", progress=lambda *_: Path("out/readings.jsonl").write_text("mine"))
    assert Path("out/readings.jsonl").read_text() == "mine"


def test_a_repeated_run_leaves_nothing_of_the_earlier_one_but_what_was_edited():
    hilum.read_batch("ward", "out", formats=EVERYTHING)
    Path("out/masks/mild.lungs.png").write_text("repainted")
    removed, note = hilum.read_batch("ward/worst.png", "out").notes
    assert "coco-results.json, dicom/ (" in removed
    masks = {Path("out/masks", name) for name in ("mild.lungs.png", "worst.lungs.png", "worst.opacity.png")}
    assert set(contents("out")) == {Path("out/readings.jsonl"), *masks}
    assert "mild.lungs.png" in note


def test_runs_on_different_films_keep_each_others_pictures():
    hilum.read_batch("ward/mild.png", "out", formats="png,csv")
    first = {path: content for path, content in contents("out").items() if "mild" in path.name}
    for _ in range(2):
        kept, *_ = hilum.read_batch("ward/worst.png", "out").notes
        assert "1 other film" in kept
        assert len(first) == 3
        assert first.items() <= contents("out").items()
        assert not Path("out/readings.csv").exists()


def test_overwrite_leaves_no_unrecorded_picture_under_the_name_of_a_film_that_is_not_read():
    save_film(Path("other/worst.png"), 0)
    hilum.read_batch("ward/worst.png", "out", formats="png,html")
    next(Path("out").glob(".hilum*")).unlink()  # as in a folder that 0.4.0 wrote
    _, note = hilum.read_batch("other", "out", formats="png", overwrite=True).notes
    assert set(contents("out")) == {Path("out/readings.jsonl"), Path("out/report.html")}
    assert note.endswith("left as found: report.html.")


@pytest.mark.parametrize("format", ["png", "dicom"])
def test_a_full_disk_stops_the_run_with_a_message_and_spares_the_earlier_one(monkeypatch, format):
    hilum.read_batch("ward", "out")
    before, write = contents("out"), Path.write_bytes
    full = {"png": "overlays", "dicom": "dicom"}[format]

    def write_until_full(path, content):
        if path.parent.name == full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(HilumError, match="the disk is full"):
        hilum.read_batch("ward", "out", formats=format)
    assert before.items() <= contents("out").items()


def test_a_folder_named_default_does_not_hide_the_shipped_model(monkeypatch):
    Path("default").mkdir()
    monkeypatch.setattr(PhantomReader, "__init__", lambda _, model, threads: model_folder(*model) and None)
    assert hilum.read_batch("ward/mild.png", "out", model="default").read == 1


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_run_that_stops_keeps_the_earlier_results_and_its_own(failure):
    hilum.read_batch("ward", "out", formats="png,csv")
    before = contents("out")
    save_film(Path("ward/clear.png"), 0.9, size=(80, 80))

    def stop(stage, done, total):
        if done == 3:
            raise failure

    with pytest.raises(failure) as stopped:
        hilum.read_batch("ward", "out", formats="png,csv", progress=stop)
    assert before.items() <= contents("out").items()
    (unfinished,) = Path("out").glob("unfinished-*")
    assert str(unfinished) in stopped.value.__notes__[0]
    assert len((unfinished / "readings.jsonl").read_text().splitlines()) == 3


def test_pixels_are_dropped_as_the_run_goes(monkeypatch):
    held, counts, read = weakref.WeakSet(), [], PhantomReader.read

    def watched(self, path, **known):
        reading = read(self, path)
        held.add(reading.film)
        counts.append(len(held))
        return reading

    monkeypatch.setattr(PhantomReader, "read", watched)
    for number in range(cores() + 10):
        save_film(Path(f"many/{number}.png"))
    hilum.read_batch("many", "out", formats="html,csv,embedding")
    assert max(counts) <= cores()


def test_the_csv_has_a_flat_row_for_each_film():
    save_film(Path("=cmd.png"))
    hilum.read_batch(["ward", "=cmd.png"], "out", formats="csv")
    rows = table("out/readings.csv")
    assert (rows[2]["reason"], rows[2]["probability"]) == ("the file is empty", "")
    wanted = {"source": "'=cmd.png", "decision": "positive", "probability": "0.9", "class_grade": "typical"}
    wanted |= {"class_grade_typical": "0.9", "lesions": "1", "involved_right_lower": "0.57"}
    assert wanted.items() <= rows[-1].items()


def test_embeddings_line_up_with_the_readings():
    hilum.read_batch("ward", "out", formats="embedding")
    np.testing.assert_allclose(np.load("out/embeddings.npy").T, [[np.nan, 0.1, np.nan, 0.7, 0.5, 0.9]] * 3)
    hilum.read_batch("ward/cut.dcm", "out", formats="embedding")
    assert np.load("out/embeddings.npy").shape == (1, 0)


def test_the_report_is_whole_in_itself_and_most_urgent_first():
    save_film(Path("ward/<script>.png"), 0.2)
    hilum.read_batch("ward", "out", formats="html")
    page = Path("out/report.html").read_text(encoding="utf-8")
    cards = [unescape(name) for name in re.findall(r'<h3 class="path">\d\.&nbsp;(.*)\.png', page)]
    assert cards == ["worst", "mild", "near", "<script>", "clear"]
    assert "<script" not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for words in ("not for patient care", "For phantoms alone.", "No pneumonia found", "the file is empty"):
        assert words in page
    assert not re.search(r"\bnormal\b", page, re.IGNORECASE)


def test_a_large_run_is_capped_and_says_so(monkeypatch, capsys):
    monkeypatch.setattr(resume, "MAX_PICTURES", 2)
    monkeypatch.setattr(worklist, "MAX_ROWS", 5)
    monkeypatch.setattr(terminal_table, "MAX_ROWS", 2)
    for number in range(4):
        save_film(Path(f"ward/tie{number}.png"), 0.8)
    terminal_table.print_run(hilum.read_batch("ward", "out", formats="html"))
    page, printed = Path("out/report.html").read_text(encoding="utf-8"), capsys.readouterr().out
    assert re.findall(r'href="#film-\d">(\w+)', page) == ["worst", "tie0"]
    assert page.count('<img class="marked"') == 2
    assert "first 5 of 8 films" in page
    assert "only the first 2 films" in page
    assert re.findall(r"(\w+)\.(?:png|dcm)", printed) == ["worst", "tie0", "blank", "cut"]
    assert "6 more" in printed


def test_faint_lesions_are_listed_for_scoring_but_not_shown(monkeypatch):
    faint = Lesion(box=(130, 40, 170, 70), score=0.02, side="left", zone="upper")
    hilum.read_batch("ward/worst.png", "plain", formats="png,html")
    firm = phantom_reading().lesions
    film = hilum.load("ward/worst.png")
    monkeypatch.setattr(
        PhantomReader, "read", lambda *_, **__: phantom_reading(lesions=(*firm, faint), film=film)
    )
    (reading,) = hilum.read_batch("ward/worst.png", "out", formats="png,html", min_score=0.01)
    assert len(reading.lesions) == 2
    for name in ("report.html", "overlays/worst.overlay.png"):
        assert Path("out", name).read_bytes() == Path("plain", name).read_bytes()


def test_the_terminal_shows_names_as_text(capsys):
    save_film(Path("ward/[bold]:smile:\x1b[2J.png"))
    Path("ward/[red]\x1b.png").touch()
    terminal_table.print_run(hilum.read_batch("ward", "out"))
    printed = capsys.readouterr().out
    assert "[bold]:smile:" in printed
    assert "[red]\\x1b.png: the file is empty" in printed
    assert "\x1b" not in printed
    assert "8 films: 3 urgent, 1 abnormal, 1 routine, 1 unsuitable, 2 " in printed
    assert "Skipped 1 other file." in printed


def test_the_table_fits_the_terminal_by_leaving_out_whole_heads_and_says_which(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "70")
    heads = {f"finding_{letter}": {"absent": 0.2, "plainly_present": 0.8} for letter in "abc"}
    reading = phantom_reading(classes=phantom_reading().classes | heads)
    monkeypatch.setattr(PhantomReader, "read", lambda *_, **__: reading)
    terminal_table.print_run(hilum.read_batch("ward/mild.png", "out"))
    header, row, rest = capsys.readouterr().out.split("\n", 2)
    assert header.split() == ["Film", "Priority", "Suspected", "Extent", "Finding", "a"]
    assert " ".join(row.split()) == "mild.png urgent pneumonia 90% 1/8 plainly present"
    assert len(header) == len(row) <= 70
    assert "No room for: Finding b, Finding c" in rest


@pytest.mark.parametrize("terms", ["For phantoms alone.", "For research; not for patient care."])
def test_the_terminal_says_once_that_it_is_not_for_patient_care(monkeypatch, capsys, terms):
    monkeypatch.setattr(PhantomReader, "card", PhantomReader.card.model_copy(update={"terms": terms}))
    terminal_table.print_run(hilum.read_batch("ward", "out"))
    printed = capsys.readouterr().out
    assert terms in printed
    assert printed.count("not for patient care") == 1


def test_a_model_with_few_heads_gets_every_format_that_it_can_fill(monkeypatch, capsys):
    card = PhantomReader.card
    heads = card.heads.model_copy(update={"classes": {"tube": ("no", "yes")}, "boxes": False})
    monkeypatch.setattr(PhantomReader, "card", card.model_copy(update={"heads": heads}))
    given = {"classes": {"tube": {"no": 0.2, "yes": 0.8}}, "values": {"age": 54.21}}
    bare = Reading(source="a", film=phantom_reading().film, **given)
    monkeypatch.setattr(PhantomReader, "read", lambda *_, **__: bare)
    terminal_table.print_run(hilum.read_batch("ward", "out", formats="png,html,csv"))
    assert {"class_tube": "yes", "value_age": "54.21"}.items() <= table("out/readings.csv")[0].items()
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("<td>yes</td>", ">54.2</td>", "Estimated age: 54.2"))
    assert re.match(r"Film +Tube +Estimated age\nblank.png +yes +54.2", capsys.readouterr().out)
    with pytest.raises(HilumError, match="needs boxes"):
        hilum.read_batch("ward", "out", formats="coco")


def test_a_reading_shows_itself_in_a_notebook():
    shown = unescape(phantom_reading(corrections=("inverted from a negative",))._repr_html_())
    for words in ("data:image/jpeg", "Pneumonia suspected", "inverted from a negative", "research only"):
        assert words in shown
    x, share = re.search(
        r'data-zone="right_lower">.*?<text x="(\d+)"[^>]*>([^<]*)', shown, re.DOTALL
    ).groups()
    assert (int(x) < 85, share) == (True, "57%")
    assert "the file is empty" in PhantomReader().read("ward/cut.dcm")._repr_html_()
