"""The truth: the database and the Markdown workspace."""
