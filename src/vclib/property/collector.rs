//! A property collector of our own, with one filter over one list view.
//!
//! After any error its version is worthless: close it and open another.

use std::time::Duration;

use super::query::{BULKY_PAGE_SIZE, Query};
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, MoRef, Result, Xml};

/// Under the minute after which load balancers cut a silent connection. Each return also keeps the
/// login alive.
pub const LONGEST_WAIT: Duration = Duration::from_secs(50);

pub struct Collector {
    pub client: Client,
    reference: MoRef,
    view: MoRef,
    version: String,
}

/// Changes what a watch covers, also while it waits.
pub struct Members {
    client: Client,
    collector: MoRef,
    view: MoRef,
}

impl Members {
    /// Returns those of `add` that cannot be watched.
    pub async fn modify(&self, add: &[MoRef], remove: &[MoRef]) -> Result<Vec<MoRef>> {
        self.client.modify_list_view(&self.view, add, remove).await
    }

    /// Has a pending wait fail with `RequestCanceled`. The collector and its version stay good.
    pub async fn end_wait(&self) -> Result<()> {
        self.client.call("CancelWaitForUpdates", &self.collector, Xml::new()).await.map(drop)
    }
}

impl Collector {
    /// `properties` says what to report of the members, of which there are none yet.
    pub async fn open(client: Client, properties: Query) -> Result<Self> {
        let reference = client.create("CreatePropertyCollector", "propertyCollector", Xml::new()).await?;
        let view = match client.create_list_view().await {
            Ok(view) => view,
            Err(error) => {
                client.discard("DestroyPropertyCollector", &reference).await;
                return Err(error);
            }
        };
        let filter =
            Xml::new().nest("spec", properties.members_of(&view).into_spec()).text("partialUpdates", false);
        let collector = Self { client, reference, view, version: String::new() };
        match collector.client.call("CreateFilter", &collector.reference, filter).await {
            Ok(_) => Ok(collector),
            Err(error) => {
                collector.close().await;
                Err(error)
            }
        }
    }

    pub fn members(&self) -> Members {
        Members { client: self.client.clone(), collector: self.reference.clone(), view: self.view.clone() }
    }

    /// Hands each `ObjectUpdate` of the next `UpdateSet` to `visit` as it is read, and returns the rest of
    /// the set, which is empty if `longest` passes first. Not cancel-safe.
    pub async fn wait(
        &mut self,
        longest: Duration,
        mut visit: impl FnMut(Element) -> Result<()>,
    ) -> Result<Element> {
        let options =
            Xml::new().text("maxWaitSeconds", longest.as_secs()).text("maxObjectUpdates", BULKY_PAGE_SIZE);
        let version = Some(&self.version).filter(|version| !version.is_empty());
        let arguments = Xml::new().optional("version", version).nest("options", options);
        let long_polling =
            Client { transport: self.client.transport.long_polling(longest), ..self.client.clone() };
        let filter = |ancestors: &[Element], element: Element| match ancestors {
            [_envelope, _body, _response, _set, _filter_set] if &*element.name == "objectSet" => {
                visit(element).map(|()| None)
            }
            _ => Ok(Some(element)),
        };
        let mut response =
            long_polling.call_filtered("WaitForUpdatesEx", &self.reference, arguments, filter).await?;
        let Some(updates) = response.take("returnval") else { return Ok(Element::default()) };
        self.version = updates.required("version")?.text.clone();
        Ok(updates)
    }

    pub async fn close(self) {
        self.client.discard("DestroyPropertyCollector", &self.reference).await;
        self.client.discard("DestroyView", &self.view).await;
    }
}
