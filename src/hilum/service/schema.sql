-- Times are seconds since 1970. An id is never used twice. `answer` is 1 if DICOM results are wanted.
CREATE TABLE films (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity TEXT NOT NULL,
    origin TEXT NOT NULL,
    name TEXT,
    received REAL NOT NULL,
    patient TEXT,
    patient_id TEXT,
    patient_name TEXT,
    accession TEXT,
    study_uid TEXT,
    instance_uid TEXT,
    taken TEXT,
    modality TEXT,
    view TEXT,
    body_part TEXT,
    words TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT,
    probability REAL,
    grade TEXT,
    extent REAL,
    involved REAL,
    urgency REAL NOT NULL,
    done INTEGER NOT NULL DEFAULT 0,
    answer INTEGER NOT NULL
) STRICT;

CREATE INDEX films_by_identity ON films (identity);
CREATE INDEX films_by_patient ON films (patient) WHERE patient IS NOT NULL;
CREATE INDEX films_by_outcome ON films (outcome);
CREATE INDEX films_by_arrival ON films (received);
CREATE INDEX films_by_state ON films (done, outcome);
-- One for each order of the worklist, with every column that it filters on: a search neither sorts nor opens the table.
CREATE INDEX films_by_number ON films (id, outcome, done, received, origin, view, grade, words);
CREATE INDEX films_by_urgency ON films (urgency, id, outcome, done, received, origin, view, grade, words);

-- What is still to be delivered: a DICOM result by its kind, or 'webhook'.
CREATE TABLE outbox (
    film INTEGER NOT NULL REFERENCES films ON DELETE CASCADE,
    kind TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    PRIMARY KEY (film, kind)
) STRICT, WITHOUT ROWID;

CREATE INDEX outbox_by_due ON outbox (due);

-- Deleted films whose files, or remains in the database, may still be there.
CREATE TABLE removals (film INTEGER PRIMARY KEY) STRICT;
