"""The forms of attention: with a query in each column of the scores, or in each row."""
