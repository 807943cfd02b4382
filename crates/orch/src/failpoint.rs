//! The durable steps at which a crash test may end the process.

/// With the feature `failpoints`, ends the process at the `RALPH_CRASH_AT`th step that it passes.
#[cfg(feature = "failpoints")]
pub fn pass(step: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU32, Ordering};

    static CRASH_AT: LazyLock<Option<u32>> =
        LazyLock::new(|| std::env::var("RALPH_CRASH_AT").ok()?.parse().ok());
    static PASSED: AtomicU32 = AtomicU32::new(0);

    if *CRASH_AT == Some(PASSED.fetch_add(1, Ordering::SeqCst) + 1) {
        tracing::error!(step, "crashing at a failpoint");
        std::process::exit(137);
    }
}

/// Does nothing without the feature `failpoints`.
#[cfg(not(feature = "failpoints"))]
pub fn pass(_step: &str) {}
