"""Which stored films are one patient's, by the rule that every trend follows."""

import json
import sqlite3
import uuid
from collections import Counter

from hilum.film.patient import PatientKey, surely_same


def regroup(connection: sqlite3.Connection, lookup: str | None) -> None:
    """Give the films whose ids may be the same one `patient` for each person. A person keeps theirs."""
    query = "SELECT patient_key, min(patient) FROM films WHERE patient_lookup = ? GROUP BY 1 ORDER BY min(id)"
    rows, given = connection.execute(query, (lookup,)).fetchall(), set()
    for group in surely_same([_key(row[0]) for row in rows]).groups:
        earlier = (rows[index][1] for index in group)
        patient = next((each for each in earlier if each and each not in given), uuid.uuid4().hex)
        given.add(patient)
        connection.executemany(
            "UPDATE films SET patient = ?1 "
            "WHERE patient_lookup = ?2 AND patient_key = ?3 AND patient IS NOT ?1",
            [(patient, lookup, rows[index][0]) for index in group],
        )


def kept_apart(connection: sqlite3.Connection, film: sqlite3.Row) -> Counter[str]:
    """How many films have an id like this one's and are not taken for its patient's, by the reason."""
    query = "SELECT patient_key FROM films WHERE patient_lookup = ? AND patient != ?"
    others = connection.execute(query, (film["patient_lookup"], film["patient"]))
    unclear = "the id fits more than one person"
    return Counter(_key(film["patient_key"]).doubt(_key(other)) or unclear for (other,) in others)


def _key(text: str) -> PatientKey:
    return PatientKey(*json.loads(text))
