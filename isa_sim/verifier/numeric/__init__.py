"""Decides numeric conditions, such as error bounds, by interval branch and bound on the word-level graph."""
