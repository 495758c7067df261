import json
import random

import pytest
from pydicom import Dataset
from scipy.cluster.hierarchy import DisjointSet

from hilum.film.groups import linked_groups
from hilum.film.patient import PatientKey, id_digest, possibly_same, surely_same


def key(patient_id=None, cell=None, source=None, **attributes):
    (header := Dataset()).update({"PatientID": patient_id, **attributes})
    return PatientKey.of(header).with_cells(cell, source)


JANE = {"PatientName": "Doe^Jane", "PatientBirthDate": "19500101", "PatientSex": "F"}


@pytest.mark.parametrize(
    "pair",
    [
        (key("7"), key("7", cell="ward-1")),
        (key(cell="1000"), key(cell="1000.0")),
        (key(cell="P1"), key(cell="p1")),
        (key("7"), key(cell=id_digest("7"))),
        (key("7", cell=id_digest("7")), key("7", cell="ward-1")),
        (key("7", PatientName="Müller^Jo^A"), key("7", PatientName="MULLER^JO")),
        (key("a", cell="0", PatientName="a"), key("b", cell="0", PatientName="b")),
        (key("7", InstitutionName="North", **JANE), key("7", InstitutionName="North wing", **JANE)),
    ],
)
def test_films_that_are_surely_one_persons(pair):
    assert surely_same(pair) == possibly_same(pair) == ([[0, 1]], [])


@pytest.mark.parametrize(
    ("one", "other", "why"),
    [
        (key(cell="1", source="north"), key(cell="1", source="south"), "sources differ"),
        (key("1", PatientName="Doe^Jane"), key("1", PatientName="Roe^Jane"), "names differ"),
        (key("1", PatientSex="F"), key("1", PatientSex="M"), "sexes differ"),
        (key("1", **JANE), key("1", PatientBirthDate="19600101"), "birth dates differ"),
        (key("1"), key("1", IssuerOfPatientID="elsewhere"), "issuer"),
        (key("1", InstitutionName="North"), key("1", InstitutionName="South"), "institutions differ"),
        (key("1", cell="a"), key("1", cell="b"), "different patients"),
        (key(cell="007"), key(cell="7"), "alike"),
        (key(cell="7"), key("0007"), "alike"),
        (key(cell="AB7"), key(cell=id_digest("AB7")), "alike"),
        (key("1", **JANE), key("2", **JANE), "no id"),
    ],
)
def test_in_doubt_a_split_joins_and_a_trend_keeps_apart(one, other, why):
    groups, (note,) = possibly_same([one, other])
    assert groups == [[0, 1]] and why in note and why in one.doubt(other)
    assert surely_same([one, other]).groups == [[0], [1]]


@pytest.mark.parametrize(
    "keys",
    [
        [key(), key()],
        [key("ANONYMOUS"), key("ANONYMOUS"), key("ANONYMOUS", cell=id_digest("ANONYMOUS"))],
        [key(cell="1_11"), key(cell="11_1"), key(cell="1.10"), key(cell="1.1")],
        [key("1", cell="north-1", **JANE), key("1", cell="south-1", PatientBirthDate="19600101")],
        [key("12345", cell=f"p{number}") for number in range(6)],
        [key(f"p{number}", **JANE) for number in range(6)],
    ],
)
def test_placeholders_and_different_people_join_nothing(keys):
    assert possibly_same(keys).groups == surely_same(keys).groups == [[n] for n in range(len(keys))]


def test_a_film_that_fits_two_people_goes_with_neither():
    keys = [key("1", PatientSex=sex) for sex in ("F", "M", "", "F")]
    assert surely_same(keys) == (
        [[0, 3], [1], [2]],
        ["ids whose films are kept apart, as their sexes differ: 1"],
    )


def test_a_key_is_stored_as_json_without_the_name_or_id():
    text = json.dumps(stored := key("MRN-77", **JANE))
    assert PatientKey(*json.loads(text)) == stored
    assert not any(private in text.lower() for private in ("mrn", "jane", "19500101"))


def test_sure_groups_hold_no_doubt_and_lie_within_the_possible_ones():
    pick = random.Random(0).choice
    for _ in range(100):
        keys = [
            key(
                pick(["", "1", "01", "2"]),
                pick(["", "1", "a"]),
                pick(["", "x"]),
                PatientSex=pick(["", "F", "M"]),
            )
            for _ in range(6)
        ]
        possible = list(map(set, possibly_same(keys).groups))
        for group in surely_same(keys).groups:
            assert any(each.issuperset(group) for each in possible)
            assert not any(keys[a].doubt(keys[b]) for a in group for b in group if a != b)


def test_linked_groups_are_scipys():
    draw = random.Random(0).randrange
    links, sets = [(draw(300), draw(300)) for _ in range(200)], DisjointSet(range(300))
    for link in links:
        sets.merge(*link)
    assert linked_groups(links, 300) == sorted(map(sorted, sets.subsets()))


@pytest.mark.parametrize("thousand", ["1,000", "1.000", "1 000"])
def test_a_thousands_mark_is_no_decimal_point(thousand):
    keys = [key(cell=thousand), key(cell="1000"), key(cell="1")]
    assert possibly_same(keys).groups == [[0, 1], [2]]
    assert surely_same(keys).groups == [[0], [1], [2]]
