"""Files to documents, and documents to fields, with the line on which each was written."""
