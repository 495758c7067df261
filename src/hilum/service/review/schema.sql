-- What people have marked. `collection` is 'worklist' or a manifest's path, and `film` is set for the former.
-- A film has one shared review, whose `seat` is empty, and in a blinded study one for each rater's name.
CREATE TABLE reviews (
    collection TEXT NOT NULL,
    seat TEXT NOT NULL,
    key TEXT NOT NULL,
    film INTEGER REFERENCES films ON DELETE CASCADE,
    version INTEGER NOT NULL,
    rater TEXT NOT NULL,
    saved REAL NOT NULL,
    done INTEGER NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (collection, seat, key)
) STRICT;

CREATE INDEX reviews_by_film ON reviews (film) WHERE film IS NOT NULL;
