"""The child process that holds the model, and the app's end of the socket to it."""
