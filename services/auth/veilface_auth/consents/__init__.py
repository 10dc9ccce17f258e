"""What each person has agreed to, engine by engine."""
