"""The running service, measured on Linux with real servers: `python -m benchmarks.service [PART]...`."""
