//! Runs a child under a pty, watches it, contains it and ends its whole tree.
