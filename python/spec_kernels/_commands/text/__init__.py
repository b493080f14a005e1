"""What the commands that turn text into text share."""
