"""The Textual widgets and dialogs."""
