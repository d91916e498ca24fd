"""A person follower, and a simulated robot on which to try it."""
