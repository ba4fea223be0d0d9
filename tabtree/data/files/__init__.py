"""Reading the files that users bring. What is ambiguous is refused, and never guessed."""
