//! The built-in back end: Landlock for files and signals, seccomp for the rest.

use std::{io, os::unix::process::CommandExt, process::Command};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::seccomp::Filter;
use crate::sandbox::request::{Grants, Request};

/// The newest rights that we ask for. An older kernel enforces those that it knows.
const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// The request's shell, which confines itself as it starts.
#[expect(unsafe_code, reason = "confinement is entered between fork and exec")]
pub fn shell(request: &Request) -> io::Result<Command> {
    // Without `Refer` no file can move between folders, which every build tool needs.
    if !handles(AccessFs::Refer) {
        return Err(io::Error::other("it needs Linux 5.19 or later, with Landlock turned on"));
    }
    let rules = rules(&request.grants).map_err(io::Error::other)?;
    let filter = Filter {
        internet: request.grants.network,
        unix_sockets: handles(AccessFs::ResolveUnix),
        truncation: handles(AccessFs::Truncate),
        signal_owners: has_scopes(),
        supervisor: Some(std::process::id()),
    };
    let filter = filter.compile()?;

    let mut shell = Command::new(&request.shell);
    shell.envs(&request.env);
    let confine = move || {
        drop_capabilities()?;
        enter(&rules)?;
        seccompiler::apply_filter(&filter).map_err(io::Error::other)
    };
    // SAFETY: the supervisor has one thread, so no lock is held across the fork.
    unsafe { shell.pre_exec(confine) };
    Ok(shell)
}

/// Keeps this process and its children from abstract Unix sockets made outside them, which belong
/// to the network and not to the file system. False if the kernel cannot.
pub fn hide_abstract_sockets() -> bool {
    let rules = strict().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
    rules.is_ok_and(|rules| enter(&rules).is_ok())
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn handles(access: AccessFs) -> bool {
    strict().handle_access(access).is_ok()
}

fn has_scopes() -> bool {
    strict().scope(Scope::Signal).is_ok()
}

fn rules(grants: &Grants) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(NEWEST);
    let read = AccessFs::Execute | AccessFs::ReadFile | AccessFs::ReadDir;
    Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(&grants.read, read))?
        .add_rules(path_beneath_rules(["/proc"], read))?
        .add_rules(path_beneath_rules(&grants.write, all))?
        .add_rules(path_beneath_rules(DEVICES, all))
}

fn enter(rules: &RulesetCreated) -> io::Result<()> {
    match rules.try_clone()?.restrict_self().map_err(io::Error::other)?.ruleset {
        RulesetStatus::NotEnforced => Err(io::ErrorKind::Unsupported.into()),
        _ => Ok(()),
    }
}

/// With no new privileges, not even root gets them back by executing a program.
fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_no_new_privs(true)?;
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
