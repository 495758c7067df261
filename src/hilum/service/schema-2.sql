-- The webhook's calls apart from the DICOM results, so that neither's courier reads through the other's queue.
DROP INDEX outbox_by_due;
CREATE INDEX outbox_by_courier ON outbox (kind = 'webhook', due);
