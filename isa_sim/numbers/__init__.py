"""Number formats, exact real arithmetic, and the rounding routine that instructions and claims share."""
