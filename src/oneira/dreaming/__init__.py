"""Dreaming: what keeps being recalled moves into long-term memory."""
