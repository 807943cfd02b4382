//! Worktrees, trees, commits and refs, through the git executable.
