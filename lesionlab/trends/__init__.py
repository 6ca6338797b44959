"""Change over evolutionary time, and tests of it with the run as the unit."""
