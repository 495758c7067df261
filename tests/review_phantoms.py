"""Readings of several findings for the phantom film, and calls to the routes of review."""

from web_phantoms import LESION, OTHER_LESION, reading, region

from hilum.reading.reading import Finding
from hilum.vocabulary import FINDINGS

MANIFEST, WORKLIST = "/api/review/manifest", "/api/review/worklist"
DRAIN = (190, 20, 210, 120)


def chest_reading(**decisions):
    """Every built-in finding and a `chest_drain` are looked for, and are negative unless told otherwise.

    A pneumothorax has a box, the drain a mask. `nodule` has no decision, though it has a box.
    """
    decided = dict.fromkeys([*FINDINGS, "chest_drain"], "negative") | decisions
    base = reading(decided.pop("pneumonia"))
    probabilities = {"positive": 0.9, "uncertain": 0.5, "negative": 0.05}
    findings = {
        name: Finding(probability=probabilities[decision], threshold=0.5, decision=decision)
        for name, decision in decided.items()
    }
    lesions = [{"box": OTHER_LESION, "score": 0.7}, {"box": LESION, "score": 0.1, "faint": True}]
    findings["nodule"] = Finding(probability=0.9, lesions=lesions)
    if decided["pneumothorax"] != "negative":
        findings["pneumothorax"] = Finding(**findings["pneumothorax"].model_dump() | {"lesions": lesions})
    drain = region(*[DRAIN] * (decided["chest_drain"] != "negative"))
    masks = base.mask_arrays | {"chest_drain": drain, "heart": region((180, 150, 280, 250))}
    return base.model_copy(update={"findings": base.findings | findings, "mask_arrays": masks})


def drawn(corners=LESION, kind="opacity", rater="Ada"):
    return {"box": corners, "type": kind, "origin": "person", "rater": rater}


def keys(client):
    """Of the manifest's films, by their names."""
    films = client.get(f"{MANIFEST}/films").json()["films"]
    return {film["name"].removesuffix(".png"): film["key"] for film in films}


def save(client, key, version=0, rater="Ada", base=MANIFEST, **marks):
    return client.put(f"{base}/films/{key}", json={"version": version, "rater": rater, "marks": marks})


def reviewed(ward, cells, **marks):
    """The exported row of a film with these cells, after these marks."""
    client = ward.client(review=ward.manifest(a=cells))
    save(client, keys(client)["a"], **marks).raise_for_status()
    return ward.unpacked(client.get(f"{MANIFEST}/export").raise_for_status().content).rows[0]
