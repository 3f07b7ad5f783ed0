"""`bound`: the greatest value of a claim expression, between an attained and a proved bound."""
