"""The routes, by topic. Each only unpacks a request, calls a use case and packs the reply."""
