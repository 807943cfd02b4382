//! The phases of a plan.

use super::delivery::Delivery;
use super::stop::Stop;

pub(super) enum Phase {
    /// This engine does nothing for it. Its record may still say `active`, after a crash.
    Stopped,
    /// A job has met missing objects. What may rest on them stops, and then it connects again.
    Recovering,
    Connecting,
    Syncing,
    /// Its tasks start and land.
    Running,
    Delivering(Delivery),
    /// It shows its new state only once its workers are gone and their files are saved.
    Stopping(Stop),
}

impl Phase {
    pub(super) fn delivery(&self) -> Option<&Delivery> {
        match self {
            Self::Delivering(delivery) => Some(delivery),
            Self::Stopping(stop) => stop.delivery(),
            Self::Stopped | Self::Recovering | Self::Connecting | Self::Syncing | Self::Running => {
                None
            }
        }
    }

    pub(super) fn delivery_mut(&mut self) -> Option<&mut Delivery> {
        match self {
            Self::Delivering(delivery) => Some(delivery),
            Self::Stopping(stop) => stop.delivery_mut(),
            Self::Stopped | Self::Recovering | Self::Connecting | Self::Syncing | Self::Running => {
                None
            }
        }
    }
}
