//! A SAML assertion. The token service has signed it, so it is cut out of the reply and never rewritten.

use quick_xml::events::Event;
use quick_xml::{Reader, XmlVersion};

use crate::vclib::wire::{Error, Result, Secret};

#[derive(Debug)]
pub struct Assertion {
    pub id: String,
    pub markup: Secret,
}

impl Assertion {
    pub fn cut_from(reply: &[u8]) -> Result<Self> {
        str::from_utf8(reply)
            .ok()
            .and_then(Self::first_in)
            .ok_or_else(|| Error::malformed("it holds no token"))
    }

    fn first_in(document: &str) -> Option<Self> {
        // The reader's positions do not count a byte order mark.
        let document = document.trim_start_matches('\u{FEFF}');
        let mut reader = Reader::from_str(document);
        loop {
            let from = usize::try_from(reader.buffer_position()).ok()?;
            match reader.read_event().ok()? {
                Event::Start(start) if start.local_name().into_inner() == "Assertion" => {
                    let id = start.try_get_attribute("ID").ok()??;
                    let id = id.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned();
                    reader.read_to_end(start.name()).ok()?;
                    let to = usize::try_from(reader.buffer_position()).ok()?;
                    return Some(Self { id, markup: Secret::new(document.get(from..to)?) });
                }
                Event::Eof => return None,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_stay_as_they_came() {
        let markup = "<a:Assertion  ID='_7' xmlns:a=\"urn:a\">\r\n é&#xD;<!-- c --><a:Empty />\
                      <a:Advice><a:Assertion ID=\"_8\"></a:Assertion></a:Advice></a:Assertion >";
        for start in ["", "\u{FEFF}", "<?xml version='1.0'?>\n"] {
            let reply = format!("{start}<Body>ü <!-- <Assertion ID='_6'> -->\n{markup}\n</Body>");
            let assertion = Assertion::cut_from(reply.as_bytes()).unwrap();
            assert_eq!((assertion.id.as_str(), assertion.markup.expose()), ("_7", markup));
        }
    }

    #[test]
    fn a_missing_unnamed_or_cut_off_assertion_is_no_token() {
        for reply in ["<Body></Body>", "<Assertion></Assertion>", "<Assertion ID='_7'><Subject>"] {
            assert!(matches!(Assertion::cut_from(reply.as_bytes()), Err(Error::Malformed(_))), "{reply}");
        }
    }
}
