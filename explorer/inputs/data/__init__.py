"""Files of many texts, for `--data`."""
