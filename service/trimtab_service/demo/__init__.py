"""A simulated plant, and the historian and lab that feed it to the service."""
