"""Records as lines of styled text, for the app and the printing commands alike."""
