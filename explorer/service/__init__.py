"""What holds a model for others: a child process, a server, or a thread in the user's own program."""
