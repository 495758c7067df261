-- The webhook's calls apart from the DICOM results, so that delivering one kind does not scan the other.
DROP INDEX outbox_by_due;
CREATE INDEX outbox_by_courier ON outbox (kind = 'webhook', due);
