"""Reading files of named arrays: their headers first, and then only what fits in memory."""
