-- `owner` is empty for the review that everyone shares, and is the rater's key in a reader study. A rating is `final` once
-- its rater has finished the study. `exported` is the last version that was in a download.
ALTER TABLE reviews RENAME seat TO owner;
ALTER TABLE reviews ADD set_aside INTEGER NOT NULL DEFAULT 0;
ALTER TABLE reviews ADD final INTEGER NOT NULL DEFAULT 0;
ALTER TABLE reviews ADD exported INTEGER NOT NULL DEFAULT 0;

-- Every version that a later save has replaced.
CREATE TABLE earlier_reviews (
    collection TEXT NOT NULL,
    owner TEXT NOT NULL,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    rater TEXT NOT NULL,
    saved REAL NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (collection, owner, key, version),
    FOREIGN KEY (collection, owner, key) REFERENCES reviews ON DELETE CASCADE
) STRICT;

-- The stored films whose latest review or rating was never exported. Retention keeps them.
CREATE VIEW unexported_reviews AS
SELECT DISTINCT film FROM reviews WHERE film IS NOT NULL AND exported != version AND NOT set_aside;

-- Each manifest that has been under review, by its path. One that was moved keeps the `collection` of its former path.
-- `films` is a digest of its films' names and sizes.
CREATE TABLE manifests (path TEXT PRIMARY KEY, collection TEXT NOT NULL, films TEXT NOT NULL) STRICT;

-- The secret from which the exports' pseudonyms for patients are made.
CREATE TABLE pseudonym_key (secret BLOB NOT NULL) STRICT;
INSERT INTO pseudonym_key VALUES (randomblob(32));
