//! The undo journal.
