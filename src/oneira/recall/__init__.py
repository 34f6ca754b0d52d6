"""Active Memory: what to bring back before a reply."""
