"""Brains and lives of Polyworld's kind, which the reader and the ecology share."""
