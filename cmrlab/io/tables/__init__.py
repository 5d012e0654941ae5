"""Reading a table: from a file to cells, and from those to named columns of numbers and text."""
