//! Views: server-side lists of objects, which last until destroyed or until the login ends.

use super::property::{Object, Query};
use super::request::Xml;
use super::{Client, MoRef, Result};

impl Client {
    /// Reads `paths` of every object of one kind below `container`.
    pub(super) async fn scan(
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
