"""Feature engineering for `cmrlab fit`: from the columns of a table to X, Y, groups and order."""
