"""One model of how the tags move together, and what rests on it: filling, replacing, verdicts and drift."""
