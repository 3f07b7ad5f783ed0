"""The language of claims and instruction bodies: Python syntax that is translated to IR, never executed."""
