//! The least vCenter client that can exercise the bed.

use reqwest::{Certificate, ClientBuilder, Method, RequestBuilder};
use testbed::{Reply, VCenter, Vm};

pub const COLLECTOR: &str = r#"<_this type="PropertyCollector">propertyCollector</_this>"#;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    pub cookie: String,
    /// The SOAPAction of calls to `/sdk`.
    pub action: String,
}

impl Client {
    pub fn anonymous(vcenter: &VCenter) -> Self {
        Self::from_builder(vcenter, reqwest::Client::builder().no_proxy())
    }

    pub fn from_builder(vcenter: &VCenter, builder: ClientBuilder) -> Self {
        let ca = Certificate::from_pem(&std::fs::read(vcenter.ca_path()).unwrap()).unwrap();
        let http = builder.tls_certs_only([ca]).build().unwrap();
        let action = format!("urn:vim25/{}", vcenter.api_version());
        Self { http, url: format!("https://{}", vcenter.address()), cookie: String::new(), action }
    }

    pub async fn logged_in(vcenter: &VCenter) -> Self {
        let mut client = Self::anonymous(vcenter);
        assert_eq!(client.login(vcenter.user(), vcenter.password()).await.status, 200);
        client
    }

    pub async fn login(&mut self, user: &str, password: &str) -> Reply {
        self.open_session("Login", &format!("<userName>{user}</userName><password>{password}</password>"))
            .await
    }

    pub async fn open_session(&mut self, method: &str, fields: &str) -> Reply {
        let reply = self
            .call(method, &format!(r#"<_this type="SessionManager">SessionManager</_this>{fields}"#))
            .await;
        if let Some(cookie) = reply.headers.get("set-cookie") {
            self.cookie = cookie.to_str().unwrap().split(';').next().unwrap().into();
        }
        reply
    }

    pub fn request(&self, verb: Method, path: &str) -> RequestBuilder {
        self.http.request(verb, format!("{}{path}", self.url))
    }

    pub async fn try_call(&self, method: &str, fields: &str) -> reqwest::Result<Reply> {
        let envelope = Reply::soap(&format!(r#"<{method} xmlns="urn:vim25">{fields}</{method}>"#)).body;
        self.post("/sdk", &self.action, envelope).await
    }

    pub async fn post(&self, path: &str, action: &str, envelope: String) -> reqwest::Result<Reply> {
        let request = self.request(Method::POST, path).header("SOAPAction", action);
        let response = request.header("Cookie", &self.cookie).body(envelope).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, body: response.text().await? })
    }

    pub async fn call(&self, method: &str, fields: &str) -> Reply {
        self.try_call(method, fields).await.unwrap()
    }

    pub async fn service_content(&self) -> reqwest::Result<Reply> {
        self.try_call("RetrieveServiceContent", r#"<_this type="ServiceInstance">ServiceInstance</_this>"#)
            .await
    }

    pub async fn find_by_uuid(&self, uuid: &str) -> Vec<String> {
        let fields = format!(
            r#"<_this type="SearchIndex">SearchIndex</_this><uuid>{uuid}</uuid><vmSearch>1</vmSearch>"#
        );
        self.call("FindAllByUuid", &fields).await.values("returnval")
    }

    pub async fn read(&self, vm: &Vm, paths: &[&str]) -> Reply {
        let object = format!(r#"<obj type="VirtualMachine">{}</obj>"#, vm.reference.id);
        let fields = format!("{COLLECTOR}<specSet>{}</specSet><options/>", filter(paths, &object));
        self.call("RetrievePropertiesEx", &fields).await
    }

    /// Reads every VM's name through a container view, and gives the names and the number of pages.
    pub async fn list_names(&self, page_size: usize) -> (Vec<String>, usize) {
        let root = r#"<container type="Folder">group-d1</container><type>VirtualMachine</type><recursive>1</recursive>"#;
        let spec = filter(&["name"], &self.view("ContainerView", root).await);
        let fields = format!(
            "{COLLECTOR}<specSet>{spec}</specSet><options><maxObjects>{page_size}</maxObjects></options>"
        );
        let mut pages = vec![self.call("RetrievePropertiesEx", &fields).await];
        while let Some(token) = pages.last().unwrap().values("token").pop() {
            pages.push(
                self.call("ContinueRetrievePropertiesEx", &format!("{COLLECTOR}<token>{token}</token>"))
                    .await,
            );
        }
        (pages.iter().flat_map(|page| page.values("val")).collect(), pages.len())
    }

    /// Watches the VM through a list view, and gives its first state.
    pub async fn watch(&self, vm: &Vm, paths: &[&str]) -> Reply {
        let view =
            self.view("ListView", &format!(r#"<obj type="VirtualMachine">{}</obj>"#, vm.reference.id)).await;
        let fields =
            format!("{COLLECTOR}<spec>{}</spec><partialUpdates>0</partialUpdates>", filter(paths, &view));
        assert_eq!(self.call("CreateFilter", &fields).await.status, 200);
        self.call("WaitForUpdatesEx", COLLECTOR).await
    }

    pub async fn next_update(&self) -> Reply {
        let fields =
            format!("{COLLECTOR}<version>-</version><options><maxWaitSeconds>30</maxWaitSeconds></options>");
        self.call("WaitForUpdatesEx", &fields).await
    }

    /// Creates a view, and gives the content of an ObjectSpec for its members.
    async fn view(&self, kind: &str, fields: &str) -> String {
        let fields = format!(r#"<_this type="ViewManager">ViewManager</_this>{fields}"#);
        let id = self.call(&format!("Create{kind}"), &fields).await.values("returnval").remove(0);
        format!(
            r#"<obj type="{kind}">{id}</obj><skip>true</skip>
            <selectSet xsi:type="TraversalSpec"><type>{kind}</type><path>view</path></selectSet>"#
        )
    }
}

fn filter(paths: &[&str], object: &str) -> String {
    let paths: String = paths.iter().map(|path| format!("<pathSet>{path}</pathSet>")).collect();
    format!("<propSet><type>VirtualMachine</type>{paths}</propSet><objectSet>{object}</objectSet>")
}
