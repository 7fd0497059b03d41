"""From labels, votes, checks and shares to each row's true class."""
