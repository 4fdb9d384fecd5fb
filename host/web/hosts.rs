//! Which hosts and addresses a list of names allows. Nothing here touches the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::Url;

const MAX_HOST_BYTES: usize = 260;

/// Networks, with their prefix lengths, that are not the public internet.
const SPECIAL_V4: [(Ipv4Addr, u32); 15] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    // Azure's platform address looks public, but leads to the virtual machine's own host.
    (Ipv4Addr::new(168, 63, 129, 16), 32),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];
const GLOBAL_V6: (Ipv6Addr, u32) = (Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);
/// Tunnels and documentation, within [`GLOBAL_V6`].
const SPECIAL_V6: [(Ipv6Addr, u32); 4] = [
    (Ipv6Addr::new(0x2001, 0, 0, 0, 0, 0, 0, 0), 23),
    (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0), 32),
    (Ipv6Addr::new(0x2002, 0, 0, 0, 0, 0, 0, 0), 16),
    (Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0), 20),
];
/// How a network without IPv4 spells an IPv4 address.
const NAT64: (Ipv6Addr, u32) = (Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);

/// Accepts `name` or `name:port` only as a URL parser spells it, so that what a user reads is
/// what gets matched.
pub(crate) fn check_host(entry: &str) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
    let spelled = Url::parse(&format!("https://{entry}/")).is_ok_and(|url| names(entry, &url));
    if entry.len() <= MAX_HOST_BYTES && entry.chars().all(plain) && spelled {
        return Ok(());
    }
    let shown: String = entry.chars().take(MAX_HOST_BYTES).flat_map(char::escape_default).collect();
    Err(format!(
        "the host `{shown}` must be a lower-case `name` or `name:port`, with no scheme, path or wildcard"
    ))
}

/// An entry without a port names only the usual port of the scheme.
pub(super) fn names(entry: &str, url: &Url) -> bool {
    let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else {
        return false;
    };
    match entry.strip_prefix(host) {
        Some("") => url.port().is_none(),
        Some(rest) => rest == format!(":{port}"),
        None => false,
    }
}

pub(super) fn allows(allowed: &[String], url: &Url) -> bool {
    allowed.iter().any(|entry| names(entry, url))
}

/// Whether `url`, whose host is allowed, may be fetched from an address that its name resolved to.
pub(super) fn may_connect(allowed: &[String], url: &Url, address: SocketAddr) -> bool {
    let ip = address.ip();
    let mut by_address = url.clone();
    is_public(ip)
        || (url.host_str() == Some("localhost") && ip.is_loopback())
        || (by_address.set_ip_host(ip).is_ok() && allows(allowed, &by_address))
}

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => !SPECIAL_V4
            .iter()
            .any(|(network, length)| (v4.to_bits() ^ network.to_bits()).leading_zeros() >= *length),
        IpAddr::V6(v6) => {
            let within = |(network, length): (Ipv6Addr, u32)| {
                (v6.to_bits() ^ network.to_bits()).leading_zeros() >= length
            };
            if within(NAT64) {
                return is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into());
            }
            within(GLOBAL_V6) && !SPECIAL_V6.into_iter().any(within)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    #[test]
    fn an_entry_must_be_spelled_as_it_is_matched() {
        for entry in ["a.example", "a.example:443", "a.example:80", "127.0.0.1:9", "[::1]:9"] {
            assert_eq!(check_host(entry), Ok(()));
        }
        let bad = "A.example *.example https://a.example a.example/x me@a.example 0x7f.1 \
                   a.example: a.example:0443 a.example:99999 ::1 bücher.example \u{1b}[2J";
        for entry in bad.split(' ').chain([""]) {
            let message = check_host(entry).unwrap_err();
            assert!(message.chars().all(|c| c.is_ascii() && !c.is_control()), "{message}");
        }
    }

    #[test]
    fn an_entry_names_one_host_and_port() {
        for (entry, address, expected) in [
            ("a.example", "https://A.EXAMPLE/x", true),
            ("a.example", "http://a.example:80", true),
            ("a.example", "http://a.example:443", false),
            ("a.example", "https://a.example:8443", false),
            ("a.example", "https://sub.a.example", false),
            ("a.example", "https://a.example.b.example", false),
            ("a.example", "https://a.example@b.example", false),
            ("a.example", "https://a.ex", false),
            ("a.example:443", "https://a.example", true),
            ("a.example:443", "http://a.example", false),
            ("a.example:8080", "http://a.example:808", false),
            ("[::1]:9", "http://[0:0::1]:9", true),
        ] {
            assert_eq!(names(entry, &url(address)), expected, "{entry} and {address}");
        }
    }

    #[test]
    fn only_the_open_internet_is_public() {
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
                      2606:4700::1 2001:200::1 ::ffff:1.1.1.1 64:ff9b::101:101";
        let private = "0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.1.1 \
                       172.16.0.0 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 \
                       :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2001::1 \
                       2002:a00:1:: fc00::1 fd12::1 fe80::1 ff02::1";
        for (addresses, expected) in [(public, true), (private, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_named_too() {
        let allowed = ["wiki.example", "localhost", "10.0.0.5", "10.0.0.6:8080"].map(String::from);
        for (target, address, expected) in [
            ("https://wiki.example", "1.1.1.1:443", true),
            ("https://wiki.example", "10.0.0.5:443", true),
            ("https://wiki.example", "10.0.0.6:443", false),
            ("https://wiki.example", "127.0.0.1:443", false),
            ("http://localhost", "[::1]:80", true),
            ("http://localhost", "10.0.0.7:80", false),
        ] {
            let verdict = may_connect(&allowed, &url(target), address.parse().unwrap());
            assert_eq!(verdict, expected, "{target} at {address}");
        }
    }
}
