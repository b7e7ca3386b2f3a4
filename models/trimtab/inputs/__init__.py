"""How the tags move together: filling, verdicts and drift."""
