use std::sync::Arc;

use async_trait::async_trait;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::model::{Clock, Fault};

/// One identity's bearer tokens.
#[async_trait]
pub trait Credential: Send + Sync {
    /// `refused` is a token that the service has just turned down.
    async fn token(&self, refused: Option<&SecretString>) -> Result<SecretString, Fault>;
}

pub struct FixedToken(pub SecretString);

#[async_trait]
impl Credential for FixedToken {
    async fn token(&self, _: Option<&SecretString>) -> Result<SecretString, Fault> {
        Ok(self.0.clone())
    }
}

type Source = Box<dyn Fn() -> azure_core::Result<Arc<dyn TokenCredential>> + Send + Sync>;

/// Refreshes early, and one caller at a time.
pub struct EntraCredential {
    /// Called for each new token, since a credential that is kept would hand back the refused one.
    source: Source,
    scope: String,
    clock: Clock,
    current: Mutex<Option<(SecretString, i64)>>,
}

const REFRESH_EARLY_SECONDS: i64 = 240;

impl EntraCredential {
    pub fn new(source: Source, scope: String, clock: Clock) -> Self {
        Self { source, scope, clock, current: Mutex::default() }
    }

    /// The token that is kept, unless it is about to expire or is the `refused` one.
    pub async fn get(&self, refused: Option<&SecretString>) -> azure_core::Result<SecretString> {
        let mut current = self.current.lock().await;
        let is_good = |(token, expires): &&(SecretString, i64)| {
            self.clock.now().as_second() < expires - REFRESH_EARLY_SECONDS
                && refused.is_none_or(|refused| refused.expose_secret() != token.expose_secret())
        };
        if let Some((token, _)) = current.as_ref().filter(is_good) {
            return Ok(token.clone());
        }
        let fetched = (self.source)()?.get_token(&[&self.scope], None).await?;
        let token = SecretString::from(fetched.token.secret());
        *current = Some((token.clone(), fetched.expires_on.unix_timestamp()));
        Ok(token)
    }

    pub async fn forget(&self) {
        *self.current.lock().await = None;
    }
}

#[async_trait]
impl Credential for EntraCredential {
    async fn token(&self, refused: Option<&SecretString>) -> Result<SecretString, Fault> {
        self.get(refused).await.map_err(fault)
    }
}

fn fault(error: azure_core::Error) -> Fault {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| (*error).source());
    let may_pass =
        causes.filter_map(|cause| cause.downcast_ref::<azure_core::Error>()).any(|cause| match cause.kind() {
            ErrorKind::Connection => true,
            // A missing Azure CLI is an I/O error too.
            ErrorKind::Io => {
                cause.downcast_ref::<std::io::Error>().is_none_or(|io| io.kind() != std::io::ErrorKind::NotFound)
            }
            ErrorKind::HttpResponse { status, .. } => {
                status.is_server_error() || [408, 429].contains(&u16::from(*status))
            }
            _ => false,
        });
    if may_pass {
        return Fault::Transient("the sign-in service could not be reached".into());
    }
    let words = error.to_string();
    let cause = words.lines().next().unwrap_or_default().trim().trim_end_matches('.');
    Fault::Permanent(format!("Sign-in failed: {cause}. Check the sign-in settings, or without them run `az login`."))
}
