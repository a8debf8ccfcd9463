//! Whether a request may go to its connection's host at all, and with which login.

use std::sync::Arc;

use guard_host::authority::{is_same_host, split_authority};
use guard_run::vault::Secret;
use hyper::Method;
use hyper::header;
use hyper::http::request::Parts;

use super::exchange::Exchange;
use crate::broker::link::ANOTHER_HOST;
use crate::http::logins::{self, Loan};
use crate::http::scope::Need;
use crate::http::swap::Swaps;
use crate::inspect::{Line, METHOD_OVERRIDES};

const NO_TLS: &str = "A key is lent only over TLS, or on loopback. For the real value, pass --keep-env with its name.";
const OWN_SERVER: &str = "The run itself may be listening there, so no key is lent. For the real value, pass --keep-env with its name.";

/// A request that has its real login, and has yet to meet the rules.
pub struct Admitted {
    pub line: Line,
    /// What is to be swapped back in the reply.
    pub swaps: Swaps,
    pub need: Need,
    /// All that the host may be sent.
    pub lent: Vec<Arc<Secret>>,
    /// Those that this request has.
    pub used: Vec<Arc<Secret>>,
    /// As the run gave them.
    pub logins: Vec<String>,
}

impl Exchange {
    /// The error is the line that tells of its refusal.
    pub(super) fn admit(&self, head: &mut Parts) -> Result<Admitted, String> {
        let (site @ (host, port), vault) = (self.link.site(), self.link.broker.run.vault());
        self.link.check_again().map_err(|_| "guard: the policy no longer allows this host.")?;
        let overrides = METHOD_OVERRIDES.iter().flat_map(|name| head.headers.get_all(*name));
        let overrides = overrides.map(|it| guard_text::text(it.as_bytes())).collect();
        let line =
            Line { method: head.method.to_string(), overrides, path: head.uri.path().into() };
        let hosts =
            head.headers.get_all(header::HOST).iter().map(|it| it.to_str().unwrap_or_default());
        let hosts = Vec::from_iter(hosts.chain(head.uri.authority().map(|it| it.as_str())));
        let is_own = |text: &&str| {
            split_authority(text)
                .is_some_and(|it| is_same_host(&it.0, host) && it.1.is_none_or(|it| it == port))
        };
        let (lent, logins) = (vault.lent_to(host, port), logins::given(&head.headers));
        let mut upgrades = head.headers.get_all(header::UPGRADE).iter();
        let loan = if hosts.is_empty() || !hosts.iter().all(is_own) {
            Err(ANOTHER_HOST)
        } else if head.method == Method::CONNECT
            || upgrades.any(|it| !it.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            Err("The requests inside a tunnel could not be judged.")
        } else if !vault.has_credential(host, port) {
            Ok(Loan::default())
        } else if head.method == Method::TRACE {
            Err("The host would send the credential back.")
        } else {
            logins::lend(head, host, &lent, vault).and_then(|it| {
                if it.secrets.is_empty() { Ok(it) } else { self.check_peer().map(|()| it) }
            })
        };
        let Loan { swaps, secrets } = loan.map_err(|reason| {
            let hint = vault.hint_for_request(site, logins.iter().map(String::as_str));
            self.link.refuse_request(&line, hint.as_deref().unwrap_or(reason))
        })?;
        let need = secrets
            .iter()
            .map(|it| self.interception.scopes.need(it, site, head))
            .max()
            .unwrap_or(Need::Nothing);
        Ok(Admitted { line, swaps, need, lent, used: secrets, logins })
    }

    /// Has the rules judge a request, and records the secrets that it then takes along.
    pub(super) async fn judge(
        &self,
        it: &Admitted,
        objection: Option<&str>,
    ) -> Result<bool, String> {
        let has_rule = self.link.request(&it.line, objection).await?;
        if it.need != Need::AnonymousTry || has_rule || objection.is_some() {
            it.used.iter().for_each(|secret| self.link.record_loan(secret));
        }
        Ok(has_rule)
    }

    /// With no certificate to go by, the host must be on loopback and not the run's own.
    pub(super) fn check_peer(&self) -> Result<(), &'static str> {
        match self.link.address().filter(|it| it.ip().is_loopback()) {
            _ if self.has_tls
                || !self
                    .link
                    .broker
                    .run
                    .vault()
                    .has_credential(self.link.site().0, self.link.site().1) =>
            {
                Ok(())
            }
            Some(address) if self.link.broker.may_be_the_runs(address.port()) => Err(OWN_SERVER),
            Some(_) => Ok(()),
            None => Err(NO_TLS),
        }
    }
}
