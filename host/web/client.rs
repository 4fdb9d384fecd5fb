//! The HTTP client that every module starts from: ring, the system's certificates, our name.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far cheaper to build")]
static RING: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    // For crates that build their own client. It fails only if an embedder chose a provider first.
    let _ = ring::default_provider().install_default();
    Arc::new(ring::default_provider())
});

static SYSTEM: LazyLock<Result<Verifier, rustls::Error>> =
    LazyLock::new(|| Verifier::new(RING.clone()));

/// A builder whose client is cheap to make, and serves plain HTTP on a machine with no certificates.
pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    let mut tls = ClientConfig::builder_with_provider(RING.clone())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(SystemOnFirstUse))
        .with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("triumvir/", env!("CARGO_PKG_VERSION")))
}

/// Whether the address is this machine's own, which no proxy could reach.
pub(crate) fn is_loopback(url: &reqwest::Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// A failed request's causes, without its address, which may hold a key.
pub(crate) fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}

/// The system's verifier, whose certificates are read at the first handshake and not before.
#[derive(Debug)]
struct SystemOnFirstUse;

impl ServerCertVerifier for SystemOnFirstUse {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let system = SYSTEM.as_ref().map_err(Clone::clone)?;
        system.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &RING.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &RING.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        RING.signature_verification_algorithms.supported_schemes()
    }
}
