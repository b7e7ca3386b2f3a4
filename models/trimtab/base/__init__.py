"""What every other package uses: readings, rows, statuses, configuration, snapshots and errors."""
