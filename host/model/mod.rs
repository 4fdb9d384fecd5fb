//! Clients for model providers.
