//! Ed25519 signatures (RFC 8032), kept inside the component so that they travel by any route.
//!
//! The last section, `triumvir-signature`, holds `ed25519:KEY SIGNATURE`, both in hexadecimal. The
//! signature covers every byte before the section.

use std::{fs::OpenOptions, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{
    rand::{SystemRandom, generate},
    signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey},
};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};

use super::{Plugin, component::append_section, plugin::outline};
use crate::error::{Doing, Error, Result};

pub(super) const SECTION: &str = "triumvir-signature";
const SCHEME: &str = "ed25519:";
/// What precedes the seed in PKCS #8 (RFC 8410). ring writes a later form, which OpenSSL 3.0 refuses.
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// Writes a new secret key to `path`, for its owner's eyes only.
    pub fn create(path: &Path) -> Result<Self> {
        let seed: [u8; 32] = generate(&SystemRandom::new()).doing("make a key")?.expose();
        let encoded = BASE64_STANDARD.encode([PKCS8_PREFIX, &seed].concat());
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{encoded}\n-----END PRIVATE KEY-----\n");
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(pem.as_bytes())).map_err(|cause| {
            Error::input(
                format!("cannot create the key {}: {cause}", path.display()),
                "choose another path, or leave out --new-key to use a key that exists",
            )
        })?;
        Self::parse(&pem)
    }

    pub fn parse(pem: &str) -> Result<Self> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).ok();
        let pair = der.and_then(|der| {
            Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der()).ok()
        });
        pair.map(Self).ok_or_else(|| {
            Error::input(
                "the key is not an unencrypted Ed25519 key in PEM (`BEGIN PRIVATE KEY`)",
                "make one with --new-key, or pipe a decrypted one to `--key -`",
            )
        })
    }

    /// The public key, as the lock file and `--publisher` spell it.
    pub fn publisher(&self) -> String {
        format!("{SCHEME}{}", hex::encode(self.0.public_key()))
    }

    /// The same plugin with this key's signature in place of any other.
    pub fn sign(&self, plugin: &Plugin) -> Result<Plugin> {
        let name = &plugin.manifest.name;
        let mut bytes = plugin.bytes.to_vec();
        for old in outline(name, &plugin.bytes)?.sections(SECTION).iter().rev() {
            bytes.drain(old.range.clone());
        }
        let section = format!("{} {}", self.publisher(), hex::encode(self.0.sign(&bytes)));
        append_section(&mut bytes, SECTION, section.as_bytes());
        Plugin::parse(plugin.manifest.capabilities.catalog, name, bytes.into())
    }
}

impl Plugin {
    /// The public key that signed it, or `None` if it is unsigned. A bad signature is an error.
    pub fn publisher(&self) -> Result<Option<String>> {
        let name = &self.manifest.name;
        let verified = match outline(name, &self.bytes)?.sections(SECTION)[..] {
            [] => return Ok(None),
            [one] if one.range.end == self.bytes.len() => {
                verify(&self.bytes[..one.range.start], one.data)
            }
            _ => Err("something was added after it"),
        };
        verified.map(Some).map_err(|cause| {
            Error::refused(
                format!("the signature of plugin `{name}` does not hold: {cause}"),
                "get the plugin from its publisher again",
            )
        })
    }
}

fn verify(signed: &[u8], section: &[u8]) -> Result<String, &'static str> {
    let parts = || {
        let (key, signature) =
            str::from_utf8(section).ok()?.strip_prefix(SCHEME)?.split_once(' ')?;
        Some((hex::decode(key).ok()?, hex::decode(signature).ok()?))
    };
    let (key, signature) = parts().ok_or("it is not an Ed25519 signature")?;
    UnparsedPublicKey::new(&ED25519, &key)
        .verify(signed, &signature)
        .map_err(|_| "the plugin was changed after it was signed")?;
    Ok(format!("{SCHEME}{}", hex::encode(key)))
}
