"""Every use of another library's private names, each with the versions that it was tested on."""
