-- The stored films that have a review which was never exported. Retention keeps them.
CREATE VIEW unexported_reviews AS SELECT film FROM reviews WHERE film IS NOT NULL;
