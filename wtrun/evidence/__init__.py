"""What a change calls for, what a test really ran against, and whether it holds once merged."""
