//! Serves one engine on a socket: lock, signals, service units and notifications.
