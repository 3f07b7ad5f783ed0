"""Word-level reasoning, which simplifies a condition before any strategy looks at its bits."""
