"""From results to what a reader gets: exhibits, executed notebooks and committed records."""
