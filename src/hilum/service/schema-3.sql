-- Any number of findings. `findings` is JSON. `found` holds the names of the positive and
-- uncertain findings between spaces, so that an index can hold them. `read_at` is when the reading was made.
ALTER TABLE films ADD priority TEXT;
ALTER TABLE films ADD findings TEXT NOT NULL DEFAULT '[]';
ALTER TABLE films ADD verdict TEXT NOT NULL DEFAULT '';
ALTER TABLE films ADD looked_for TEXT;
ALTER TABLE films ADD found TEXT NOT NULL DEFAULT '';
ALTER TABLE films ADD appearance TEXT;
ALTER TABLE films ADD read_at REAL;

-- `edition` grows whenever a film must be read again, so that a reading which is under way is not recorded.
-- A film waits to be read until `not_before`.
ALTER TABLE films ADD edition INTEGER NOT NULL DEFAULT 0;
ALTER TABLE films ADD not_before REAL NOT NULL DEFAULT 0;

-- The film's `PatientKey` as JSON, and its `lookup`. `patient` is now random, so that it may be exported.
ALTER TABLE films ADD patient_key TEXT;
ALTER TABLE films ADD patient_lookup TEXT;
UPDATE films SET patient = NULL;

-- The machine that took the film, as its header names it.
ALTER TABLE films ADD scanner TEXT;

DROP INDEX films_by_state;
DROP INDEX films_by_number;
DROP INDEX films_by_urgency;
CREATE INDEX films_by_state ON films (done, outcome, priority);
CREATE INDEX films_by_study ON films (study_uid) WHERE study_uid IS NOT NULL;
CREATE INDEX films_by_lookup ON films (patient_lookup) WHERE patient_lookup IS NOT NULL;
CREATE INDEX films_by_reading ON films (read_at);
-- One for each order of the worklist, with every column that it filters on: a search neither sorts nor opens the table.
CREATE INDEX films_by_number ON films (id, outcome, done, priority, found, received, origin, view, grade, words);
CREATE INDEX films_by_urgency ON films (urgency, id, outcome, done, priority, found, received, origin, view, grade, words);

-- Every finding that a stored reading has looked for.
CREATE TABLE findings (name TEXT PRIMARY KEY, label TEXT NOT NULL) STRICT;

-- What monitoring notes of each reading, in the order of reading. `week` is the date of its Monday, `highest` the
-- highest of the `probabilities`, and those and `quality` are JSON.
CREATE TABLE observations (
    id INTEGER PRIMARY KEY,
    film INTEGER UNIQUE REFERENCES films ON DELETE SET NULL,
    scanner TEXT NOT NULL,
    week TEXT NOT NULL,
    model TEXT,
    outcome TEXT NOT NULL,
    priority TEXT,
    highest REAL,
    probabilities TEXT NOT NULL,
    quality TEXT NOT NULL
) STRICT;

CREATE INDEX observations_by_scanner ON observations (scanner, id, model, priority, quality);
CREATE INDEX observations_by_week ON observations (week, scanner, priority, outcome, highest);

-- A scanner whose baseline was started anew, after the observation `after`.
CREATE TABLE baselines (scanner TEXT PRIMARY KEY, after INTEGER NOT NULL) STRICT;

-- `key` is the name without its case. `password` is an Argon2 hash.
CREATE TABLE users (key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, password TEXT NOT NULL) STRICT;

-- Each destination has its own queue. A result whose destination is '' goes to those of the next start.
ALTER TABLE outbox RENAME TO outbox_2;
CREATE TABLE outbox (
    film INTEGER NOT NULL REFERENCES films ON DELETE CASCADE,
    kind TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    destination TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (film, destination, kind)
) STRICT, WITHOUT ROWID;
INSERT INTO outbox SELECT film, kind, attempts, due, iif(kind = 'webhook', 'webhook', '') FROM outbox_2;
DROP TABLE outbox_2;
CREATE INDEX outbox_by_destination ON outbox (destination, due);
