//! Where commands get records: a store's owner from the store itself, anyone else from a daemon.

use anyhow::{Result, anyhow};
use guard_audit::{Filter, Found, Page, Query, Store, Tally};
use nix::unistd::geteuid;
use serde::de::DeserializeOwned;

use crate::client::Client;
use crate::layout::Layout;
use crate::request::Request;

#[derive(Clone, Copy)]
pub struct Records<'a>(pub &'a Layout);

impl Records<'_> {
    fn get<T: DeserializeOwned + Default>(
        self,
        request: Request,
        read: impl FnOnce(Store) -> Result<T, guard_audit::Error>,
    ) -> Result<T> {
        if self.0.is_standalone || geteuid().is_root() {
            return Ok(Store::read(&self.0.state)?.map(read).transpose()?.unwrap_or_default());
        }
        Client::any(self.0)
            .map_err(|error| anyhow!("{error:#} `sudo guard audit` needs none."))?
            .ask(&request)
    }

    pub fn tail_start(self, filter: &Filter, latest: usize) -> Result<u64> {
        self.get(Request::Tail { filter: filter.clone(), latest }, |it| {
            it.tail_start(filter, latest)
        })
    }

    pub fn page(self, filter: &Filter, after: u64) -> Result<Page> {
        let page: Page =
            self.get(Request::Page { filter: filter.clone(), after }, |it| it.page(filter, after))?;
        Ok(Page { next: page.next.max(after), ..page })
    }

    pub fn search(self, query: &Query) -> Result<Found> {
        self.get(Request::Search(query.clone()), |it| it.search(query))
    }

    pub fn tally(self, after: u64) -> Result<Tally> {
        self.get(Request::Tally { after }, |it| it.tally(None, after))
    }
}
