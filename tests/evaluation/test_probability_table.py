import pandas as pd
import pytest
from evaluation.scoring_phantoms import manifest

from hilum import HilumError
from hilum.evaluation import evaluate

ROWS = [
    {"pneumonia": ill, "effusion": 1 - ill, "chest_drain": ill, "triage": ["normal", "covid"][ill]}
    for ill in (0, 0, 1, 1)
]


def score(folder, text):
    (folder / "other.csv").write_text(text)
    return evaluate(folder / "other.csv", manifest(folder, ROWS), resamples=0)


@pytest.mark.parametrize(
    "text",
    [
        "file,pneumonia\n0.png,0.1\n1.png,0.6\n2.png,0.4\n3.png,0.9",
        "\ufeffFilename;Pneumonia\n0.png;0,100\n1.png;0,600\n2.png;0,400\n3.png;0,900\n",
        ",image_id,prediction,probability\n0,0,0,10%\n1,1,1,60%\n2,2,0,40%\n3,3,1,90%",
        "source,pneumonia,p_pneumonia\n0.png,0,1e-1\n1.png,0,.6\n2.png,1,.4\n3.png,1,.9",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_figures(tmp_path, text):
    values = score(tmp_path, text).overall.values
    assert [values[f"pneumonia.{name}"] for name in ("auc", "sensitivity", "brier")] == pytest.approx(
        [0.75, 0.5, 0.185]
    )


def test_any_findings_and_classes_are_scored_and_an_empty_cell_is_no_answer(tmp_path):
    header = "file,Pleural Effusion,effusion_threshold,chest_drain,Lung Opacity,triage_covid,triage_normal\n"
    rows = [
        "0.png,.9,.3,.1,7,.2,.8",
        "1.png,.4,.3,.2,7,.6,.4",
        "2.png,.2,.3,.3,7,.7,.3",
        "3.png,NA,,.4,7,.9,.1",
    ]
    figures = score(tmp_path, header + "\n".join(rows)).overall.figures
    names = ("effusion.sensitivity", "effusion.specificity", "chest_drain.auc", "triage.accuracy")
    assert [figures[name].value for name in names] == [1, 0.5, 1, 0.75]
    assert figures["effusion.auc"].unanswered == 1
    assert "chest_drain.sensitivity" not in figures


def test_dataframes_serve_as_the_probabilities_and_as_the_truth():
    found = pd.DataFrame({"file": list("abcd"), "effusion": [0.1, 0.6, 0.4, None]}).set_index("file")
    truth = pd.DataFrame({"file": list("abcde"), "Pleural Effusion": [0, 0, 1, 1, None]})
    auc = evaluate(found, truth).overall.figures["effusion.auc"]
    assert (auc.value, auc.films, auc.unanswered) == (0.5, 4, 1)


def test_labels_given_as_probabilities_are_pointed_out(tmp_path):
    assert "holds only 0 and 1" in score(tmp_path, "file,effusion\n0.png,1\n2.png,0").notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,pneumonia\n0.png,0.2\n1.png,71", "row 3, column pneumonia: 71 is not a probability"),
        ("file,output\n0.png,0.2", "no column of probabilities"),
        ("picture,pneumonia\n0.png,0.2", "file"),
    ],
)
def test_a_wrong_table_is_named(tmp_path, text, cause):
    with pytest.raises(HilumError, match=cause):
        score(tmp_path, text)
