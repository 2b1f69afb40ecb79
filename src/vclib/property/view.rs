//! Views: server-side lists of objects, which last until destroyed or until the login ends.

use super::query::Query;
use super::retrieve::Object;
use crate::vclib::client::Client;
use crate::vclib::wire::{Error, MoRef, Result, Xml};

impl Client {
    /// Gives `true` once the login should be replaced, and `false` if it is dropped before that.
    pub fn leaks_too_many_views(&self) -> impl Future<Output = bool> + use<> {
        self.leaked_views.become_too_many()
    }

    /// Creates a view or a collector, which lasts until it is discarded or the login ends.
    pub(super) async fn create(&self, method: &'static str, manager: &str, arguments: Xml) -> Result<MoRef> {
        let created = self.call_manager(method, manager, arguments).await;
        let created = created.and_then(|reply| MoRef::read_child(&reply, "returnval"));
        created.inspect_err(|error| {
            // A request that never reached the server has created nothing.
            if !matches!(error, Error::Unreachable(_)) {
                self.leaked_views.record(error);
            }
        })
    }

    /// Destroys a view or a collector. A failure is only counted, since the caller can do nothing about it.
    pub(super) async fn discard(&self, method: &'static str, object: &MoRef) {
        if let Err(error) = self.call(method, object, Xml::new()).await {
            tracing::debug!(%object, %error, "{method} failed");
            self.leaked_views.record(&error);
        }
    }

    /// Reads `paths` of every object of one kind below `container`.
    pub(in crate::vclib) async fn scan(
        &self,
        container: &MoRef,
        kind: &str,
        paths: &[&str],
        visit: impl FnMut(Object),
    ) -> Result<()> {
        let arguments =
            Xml::new().reference("container", container).text("type", kind).text("recursive", true);
        let view = self.create("CreateContainerView", "viewManager", arguments).await?;
        let read = self.retrieve_each(Query::of(kind, paths).members_of(&view), visit).await;
        self.discard("DestroyView", &view).await;
        read
    }

    pub(super) async fn create_list_view(&self) -> Result<MoRef> {
        // Made empty, because one missing object would fail the whole call.
        self.create("CreateListView", "viewManager", Xml::new()).await
    }

    /// Returns the objects that could not be added. No update ever comes for those.
    pub(super) async fn modify_list_view(
        &self,
        view: &MoRef,
        add: &[MoRef],
        remove: &[MoRef],
    ) -> Result<Vec<MoRef>> {
        let arguments = Xml::new().references("add", add).references("remove", remove);
        self.call("ModifyListView", view, arguments).await?.all("returnval").map(MoRef::read).collect()
    }
}
