"""The pages that the service serves and the command line writes."""
