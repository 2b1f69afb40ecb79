//! Tokens over hours, against an API server in memory and a paused clock.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use serde_json::json;
use tokio::time::advance;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Grants tokens called 1, 2 and so on, for ten minutes each.
#[derive(Default)]
struct Issuer {
    issued: AtomicU32,
    is_down: AtomicBool,
}

fn fake(answer: impl Fn(Request<Body>) -> (u16, String) + Send + 'static) -> kube::Client {
    let service = tower::service_fn(move |request| {
        let (status, body) = answer(request);
        std::future::ready(Response::builder().status(status).body(Body::from(body.into_bytes())))
    });
    kube::Client::new(service, NAMESPACE)
}

/// The client's requests are answered with the token that they carried.
async fn client_of(issuer: &Arc<Issuer>) -> kube::Client {
    let issuer = issuer.clone();
    let own = fake(move |request| match request.uri().path().ends_with("/token") {
        _ if issuer.is_down.load(Relaxed) => (500, "down".into()),
        false => (200, json!({ "metadata": {} }).to_string()),
        true => {
            let token = (issuer.issued.fetch_add(1, Relaxed) + 1).to_string();
            let status = json!({ "token": token, "expirationTimestamp": "2000-01-01T00:00:00Z" });
            let spec = json!({ "audiences": [], "expirationSeconds": 600 });
            (201, json!({ "metadata": {}, "spec": spec, "status": status }).to_string())
        }
    });
    let echo = fake(|request| {
        let status = if request.uri() == "/refuse" { 401 } else { 200 };
        (status, request.headers()[AUTHORIZATION].to_str().unwrap().to_owned())
    });
    client_as("tester", own, echo).await.unwrap()
}

async fn get(client: &kube::Client, path: &str) -> Result<String, String> {
    client.request_text(Request::get(path).body(vec![]).unwrap()).await.map_err(|error| error.to_string())
}

#[tokio::test(start_paused = true)]
async fn a_client_gets_a_new_token_before_the_granted_life_ends() {
    let client = client_of(&Arc::default()).await;
    advance(7 * MINUTE).await;
    assert_eq!(get(&client, "/").await.unwrap(), "Bearer 1");
    advance(2 * MINUTE).await;
    let burst = futures::future::join_all((0..100).map(|_| get(&client, "/"))).await;
    assert_eq!(burst, vec![Ok("Bearer 2".to_owned()); 100]);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_cannot_be_renewed_is_used_until_it_expires_and_no_longer() {
    let issuer = Arc::default();
    let client = client_of(&issuer).await;
    issuer.is_down.store(true, Relaxed);
    advance(9 * MINUTE).await;
    assert_eq!(get(&client, "/").await.unwrap(), "Bearer 1");
    advance(MINUTE).await;
    assert!(get(&client, "/").await.unwrap_err().contains("kube-system/tester"));
    issuer.is_down.store(false, Relaxed);
    advance(SHORTEST_PAUSE).await;
    assert_eq!(get(&client, "/").await.unwrap(), "Bearer 2");
}

#[tokio::test(start_paused = true)]
async fn a_refused_token_is_replaced() {
    let client = client_of(&Arc::default()).await;
    advance(MINUTE).await;
    get(&client, "/refuse").await.unwrap_err();
    assert_eq!(get(&client, "/").await.unwrap(), "Bearer 2");
}
