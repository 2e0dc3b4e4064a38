"""The command line. Each command is the function of its name, in the file of its name."""
