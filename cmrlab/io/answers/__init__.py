"""Reading a B that was computed elsewhere, for `cmrlab certify` to judge."""
