"""What a cell spells: a number, a date or a name."""
