"""The command line: parses arguments, shows progress and errors. Heavy imports wait inside the commands."""
