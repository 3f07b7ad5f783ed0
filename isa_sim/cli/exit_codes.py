"""The exit codes that do not represent a verdict."""

ERROR_EXIT = 2
INTERNAL_ERROR_EXIT = 70
INTERRUPTED_EXIT = 130  # this and the next are what a shell reports for SIGINT and SIGPIPE
BROKEN_PIPE_EXIT = 141
