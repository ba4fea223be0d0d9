"""What each column of a table is, and how its text is read: for files and frames alike."""
