"""Searching a site's own documents, offline and with no model."""
