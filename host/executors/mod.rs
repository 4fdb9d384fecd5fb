//! Where dispatches and checks run.

mod dispatch;
mod workers;

pub use workers::{
    Ask, Dispatch, Ending, Entry, Files, Job, MOST_KNOWN, Request, Site, Work, can_be_served_again,
};
