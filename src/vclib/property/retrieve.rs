//! Reads properties through the property collector, page by page.

use super::query::Query;
use crate::vclib::client::Client;
use crate::vclib::wire::{Element, ElementFilter, Fault, FaultKind, MoRef, Result, Xml};

/// The properties of one object. Those that are unset are left out.
#[derive(Debug)]
pub struct Object {
    pub reference: MoRef,
    pub properties: Vec<(String, Element)>,
    /// Why some property could not be read. It must not be taken for unset.
    pub fault: Option<Fault>,
}

impl Object {
    fn read(content: Element) -> Result<Self> {
        Ok(Self {
            reference: MoRef::read_child(&content, "obj")?,
            fault: missing_property(&content)?,
            properties: content
                .into_all("propSet")
                .filter_map(|mut property| Some((property.take("name")?.text, property.take("val")?)))
                .collect(),
        })
    }

    pub fn get(&self, path: &str) -> Option<&Element> {
        self.properties.iter().find(|(name, _)| name == path).map(|(_, value)| value)
    }

    pub fn link(&self, path: &str) -> Option<MoRef> {
        MoRef::read(self.get(path)?).ok()
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).map(|value| value.text.as_str()).filter(|text| !text.is_empty())
    }
}

/// The first fault in a `missingSet`.
///
/// Anonymous callers may use the collector, so an expired login shows only here, inside an HTTP 200.
/// That is a failure of the whole call, not of one object.
pub fn missing_property(content: &Element) -> Result<Option<Fault>> {
    let mut faults: Vec<Fault> = content
        .all("missingSet")
        .map(|missing| Fault::from_localized(missing.child("fault").unwrap_or(missing)))
        .collect();
    match faults.iter().position(|fault| fault.kind == FaultKind::NotAuthenticated) {
        Some(expired) => Err(faults.swap_remove(expired).into()),
        None => Ok(faults.into_iter().next()),
    }
}

impl Client {
    /// Hands each object to `visit` as it is read, so that memory does not grow with a page's length.
    /// After an error, what it has seen is incomplete.
    pub(in crate::vclib) async fn retrieve_each(
        &self,
        query: Query,
        mut visit: impl FnMut(Object),
    ) -> Result<()> {
        let collector = self.service.manager("propertyCollector")?;
        let page_size = query.page_size();
        let mut method = "RetrievePropertiesEx";
        let mut arguments = Xml::new()
            .nest("specSet", query.into_spec())
            .nest("options", Xml::new().text("maxObjects", page_size));
        loop {
            let rest = self.call_filtered(method, &collector, arguments, objects_to(&mut visit)).await?;
            let Some(token) = next_page(&rest) else { return Ok(()) };
            (method, arguments) = ("ContinueRetrievePropertiesEx", Xml::new().text("token", token));
        }
    }

    pub(in crate::vclib) async fn retrieve(&self, query: Query) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        self.retrieve_each(query, |object| objects.push(object)).await?;
        Ok(objects)
    }
}

fn objects_to(mut visit: impl FnMut(Object)) -> impl ElementFilter {
    move |ancestors: &[Element], element: Element| match ancestors {
        [_envelope, _body, _response, page] if (&*page.name, &*element.name) == ("returnval", "objects") => {
            visit(Object::read(element)?);
            Ok(None)
        }
        _ => Ok(Some(element)),
    }
}

fn next_page(response: &Element) -> Option<&str> {
    response.child("returnval")?.text_of("token")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vclib::wire::Reply;
    use crate::vclib::wire::soap;

    fn page(content: &str) -> Result<(Vec<Object>, Option<String>)> {
        let response = format!(
            r#"<ReadResponse><returnval><token>t</token>
               <objects><obj type="VirtualMachine">vm-1</obj>{content}</objects></returnval></ReadResponse>"#
        );
        let reply =
            Reply { status: 200, headers: Default::default(), body: soap::envelope("", &response).into() };
        let mut objects = Vec::new();
        let rest = soap::response_filtered("Read", &reply, &mut objects_to(|object| objects.push(object)))?;
        Ok((objects, next_page(&rest).map(str::to_owned)))
    }

    #[test]
    fn a_value_that_looks_like_a_page_is_only_a_value() {
        let (objects, _) =
            page("<propSet><name>a</name><val><returnval><objects/></returnval></val></propSet>").unwrap();
        assert_eq!(objects.len(), 1);
        assert!(objects[0].get("a").unwrap().child("returnval").unwrap().child("objects").is_some());
    }

    fn missing(fault: &str) -> String {
        format!(r#"<missingSet><path>name</path><fault><fault xsi:type="{fault}"/></fault></missingSet>"#)
    }

    #[test]
    fn an_expired_login_inside_a_200_fails_the_call() {
        let error = page(&(missing("NoPermission") + &missing("NotAuthenticated"))).unwrap_err();
        assert!(error.is(FaultKind::NotAuthenticated));
    }

    #[test]
    fn another_fault_stays_with_its_object() {
        let (objects, token) = page(&missing("NoPermission")).unwrap();
        assert_eq!(objects[0].fault.as_ref().unwrap().kind, FaultKind::NoPermission);
        assert_eq!(token.as_deref(), Some("t"));
    }

    #[test]
    fn a_property_without_a_value_is_unset() {
        let (objects, _) = page("<propSet><name>name</name></propSet>").unwrap();
        assert!(objects[0].get("name").is_none());
    }
}
