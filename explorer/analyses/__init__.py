"""One folder for each analysis: its questions, how they are computed and drawn, and its view."""
