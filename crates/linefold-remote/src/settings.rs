//! Reads the settings from environment variables, and builds the `object_store` client for a bucket from
//! them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_executor::block_on;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::list::PaginatedListStore;
use object_store::{ObjectStore, RetryConfig};

use crate::failure::Failure;
use crate::transport::{Connector, Transport};

/// A client for one bucket, in either cloud.
pub(crate) trait Store: ObjectStore + PaginatedListStore {
    /// Fetches the credentials that it would sign with, and returns whether that worked.
    fn has_credentials(&self) -> bool;
}

impl Store for AmazonS3 {
    fn has_credentials(&self) -> bool {
        block_on(self.credentials().get_credential()).is_ok()
    }
}

impl Store for GoogleCloudStorage {
    fn has_credentials(&self) -> bool {
        block_on(self.credentials().get_credential()).is_ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cloud {
    Amazon,
    Google,
}

/// The environment variables, by name. Empty ones are left out, and so count as unset.
pub(crate) struct Settings(BTreeMap<String, String>);

impl Settings {
    pub(crate) fn new(variables: impl Iterator<Item = (String, String)>) -> Self {
        Self(variables.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of the first of `names` that is set.
    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    fn is_on(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| ["1", "true", "on", "yes", "y"].contains(&&*value.to_lowercase()))
    }

    fn is_unsigned(&self, cloud: Cloud) -> bool {
        self.is_on(match cloud {
            Cloud::Amazon => "AWS_SKIP_SIGNATURE",
            Cloud::Google => "GOOGLE_SKIP_SIGNATURE",
        })
    }

    /// Whether keys have been given to sign with, or a way to get them.
    pub(crate) fn has_keys(&self, cloud: Cloud) -> bool {
        let has_any = |names| self.first(names).is_some();
        let has_both = |a, b| self.get(a).and(self.get(b)).is_some();
        !self.is_unsigned(cloud)
            && match cloud {
                Cloud::Amazon => {
                    has_any(&[
                        "AWS_ACCESS_KEY_ID",
                        "AWS_SECRET_ACCESS_KEY",
                        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                    ]) || has_both("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")
                        || has_both(
                            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
                        )
                }
                Cloud::Google => {
                    has_any(&[
                        "GOOGLE_APPLICATION_CREDENTIALS",
                        "GOOGLE_SERVICE_ACCOUNT",
                        "GOOGLE_SERVICE_ACCOUNT_PATH",
                        "GOOGLE_SERVICE_ACCOUNT_KEY",
                        "GOOGLE_BEARER_TOKEN",
                    ]) || self.gcloud_login().is_some()
                }
            }
    }

    /// The path of the file that `gcloud auth application-default login` saves, if it exists. It is
    /// ignored if a custom endpoint is set, so that its token goes only to Google.
    fn gcloud_login(&self) -> Option<String> {
        let folder = match cfg!(windows) {
            true => self.get("APPDATA")?.to_owned(),
            false => format!("{}/.config", self.get("HOME")?),
        };
        Some(format!("{folder}/gcloud/application_default_credentials.json"))
            .filter(|path| self.endpoint(Cloud::Google).is_none() && Path::new(path).exists())
    }

    fn endpoint(&self, cloud: Cloud) -> Option<&str> {
        self.first(match cloud {
            Cloud::Amazon => &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"],
            Cloud::Google => &["GOOGLE_BASE_URL", "STORAGE_EMULATOR_HOST"],
        })
    }

    fn metadata_endpoint(&self) -> Option<&str> {
        self.first(&["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"])
    }

    /// Whether the machine's metadata service may be asked for the credentials of its role, once an
    /// unsigned request has been refused.
    ///
    /// Those credentials are meant for the cloud's own store. With a custom endpoint they are used only
    /// for S3, and only if the settings name the metadata service too.
    pub(crate) fn may_ask_metadata_service(&self, cloud: Cloud) -> bool {
        let is_own_store = self.endpoint(cloud).is_none();
        !self.is_unsigned(cloud)
            && match cloud {
                Cloud::Amazon => {
                    !self.is_on("AWS_EC2_METADATA_DISABLED")
                        && (is_own_store || self.metadata_endpoint().is_some())
                }
                Cloud::Google => is_own_store,
            }
    }

    /// The variables that start with `prefix` and that `object_store` knows, as its configuration keys
    /// with their values.
    fn parsed<K: std::str::FromStr>(&self, prefix: &str) -> impl Iterator<Item = (K, &String)> {
        let ours = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        ours.filter_map(|(name, value)| Some((name.to_lowercase().parse().ok()?, value)))
    }

    /// Builds a client for `bucket`. If `signs` is set, it signs its requests with the keys in the
    /// settings, or if there are none, with the machine's role. `region` overrides that of the settings.
    pub(crate) fn store(
        &self,
        (cloud, bucket): (Cloud, &str),
        region: Option<&str>,
        signs: bool,
        transport: &Arc<Transport>,
    ) -> Result<Arc<dyn Store>, Failure> {
        // This crate does the retrying, so that it is the same for every kind of URL.
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let connector =
            |accept_encoding| Connector { transport: Arc::clone(transport), accept_encoding };
        let endpoint = self.endpoint(cloud).map(|url| match url.contains("://") {
            true => url.trim_end_matches('/').to_owned(),
            false if cloud == Cloud::Google => format!("http://{url}"),
            false => format!("https://{url}"),
        });
        Ok(match cloud {
            Cloud::Amazon => {
                let metadata =
                    self.metadata_endpoint().map(|url| url.trim_end_matches('/').to_owned());
                let own = [
                    (AmazonS3ConfigKey::S3Endpoint, endpoint.as_deref()),
                    (AmazonS3ConfigKey::MetadataEndpoint, metadata.as_deref()),
                    (AmazonS3ConfigKey::Region, region),
                ];
                let given = self.parsed("AWS_").map(|(key, value)| (key, value.as_str()));
                let all =
                    given.chain(own.into_iter().filter_map(|(key, value)| Some((key, value?))));
                let builder =
                    all.fold(AmazonS3Builder::new(), |it, (key, value)| it.with_config(key, value));
                let builder = builder.with_bucket_name(bucket).with_skip_signature(!signs);
                Arc::new(
                    builder.with_retry(once).with_http_connector(connector("identity")).build()?,
                )
            }
            Cloud::Google => {
                let own = [
                    (GoogleConfigKey::ApplicationCredentials, self.gcloud_login()),
                    (GoogleConfigKey::BaseUrl, endpoint),
                ];
                let own = own.into_iter().filter_map(|(key, value)| Some((key, value?)));
                let given =
                    self.parsed("GOOGLE_").filter(|(key, _)| *key != GoogleConfigKey::BaseUrl);
                let all = own.chain(given.map(|(key, value)| (key, value.clone())));
                let builder = all.fold(GoogleCloudStorageBuilder::new(), |it, (key, value)| {
                    it.with_config(key, value)
                });
                let builder = builder.with_bucket_name(bucket).with_skip_signature(!signs);
                // Google would otherwise inflate an object that is marked as gzip, and ignore the range.
                Arc::new(builder.with_retry(once).with_http_connector(connector("gzip")).build()?)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This only asks the settings. No store is made, and nothing is sent.
    #[test]
    fn the_machine_is_not_asked_for_another_endpoints_sake_or_against_a_setting() {
        let may_ask = |cloud, names: &[&str]| {
            let variables = names.iter().map(|&name| (name.to_owned(), "true".to_owned()));
            Settings::new(variables).may_ask_metadata_service(cloud)
        };
        assert!(may_ask(Cloud::Amazon, &[]) && may_ask(Cloud::Google, &[]));
        for name in
            ["AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_SKIP_SIGNATURE", "AWS_EC2_METADATA_DISABLED"]
        {
            assert!(!may_ask(Cloud::Amazon, &[name]), "{name}");
        }
        for name in ["GOOGLE_BASE_URL", "STORAGE_EMULATOR_HOST", "GOOGLE_SKIP_SIGNATURE"] {
            assert!(!may_ask(Cloud::Google, &[name]), "{name}");
        }
    }
}
