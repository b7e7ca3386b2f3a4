"""The worker's use case: read what is pending, compute outside any transaction, and commit it in one."""
