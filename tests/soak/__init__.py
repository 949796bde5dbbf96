"""Long runs of the app that look for crashes, stale pictures and leaks."""
