//! Reads plan files of every format, and writes done marks back.
