//! A model's table: where it sends requests, which key it takes, and what it refuses.

use crate::ErrorKind;
use crate::model::{Client, Settings};

fn table(api: &str, rest: &str) -> Result<Settings, toml::de::Error> {
    toml::from_str(&format!("api = '{api}'\nname = 'm'\n{rest}"))
}

#[test]
fn a_url_may_be_given_as_any_provider_documents_it() {
    for (api, url, expected) in [
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1/", "/v1/messages"),
        ("anthropic", "/v1/messages", "/v1/messages"),
        ("anthropic", "/gateway", "/gateway/v1/messages"),
        ("openai", "", "/v1/chat/completions"),
        ("openai", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("openai-responses", "/v1?version=2", "/v1/responses?version=2"),
    ] {
        let settings = table(api, &format!("url = 'http://a.example{url}'")).unwrap();
        assert_eq!(settings.endpoint().unwrap().as_str(), format!("http://a.example{expected}"));
    }
}

#[test]
fn a_providers_usual_key_goes_only_to_that_provider() {
    assert_eq!(Settings::anthropic_default().key_variable(), Some("ANTHROPIC_API_KEY"));
    for (rest, expected) in [
        ("", Some("OPENAI_API_KEY")),
        ("url = 'https://api.openai.com/v1'", Some("OPENAI_API_KEY")),
        ("url = 'http://api.openai.com/v1'", None),
        ("url = 'https://a.example/v1'", None),
        ("url = 'https://a.example/v1'\nkey_env = 'MINE'", Some("MINE")),
    ] {
        assert_eq!(table("openai", rest).unwrap().key_variable(), expected, "{rest}");
    }
}

#[test]
fn a_bad_setting_is_named_and_a_pasted_key_is_not_repeated() {
    for (rest, key, expected) in [
        ("", " \n", "OPENAI_API_KEY is not set"),
        ("", "pasted\nkey", "a character that no key has"),
        ("key_env = 'sk-pasted'", "k", "`key_env`"),
        ("url = 'https://me:pasted@a.example'", "k", "user name or password"),
        ("url = 'localhost:8080/pasted'", "k", "not an http or https address"),
        ("timeout_seconds = 0", "k", "`timeout_seconds` is 0"),
        ("max_output_tokens = 1", "k", "`max_output_tokens` is 1"),
    ] {
        let error = Client::new(table("openai", rest).unwrap(), Some(key.into())).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.fix().is_some());
        let shown = format!("{error:?}");
        assert!(shown.contains(expected) && !shown.contains("pasted"), "{shown}");
    }
    for (rest, expected) in [
        ("temperature = 1", "unknown field `temperature`"),
        ("price = { input = -1, output = 1 }", "dollars per million"),
        ("price = { input = 1, output = nan }", "dollars per million"),
    ] {
        assert!(table("openai", rest).unwrap_err().message().contains(expected), "{rest}");
    }
}
