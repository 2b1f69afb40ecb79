//! The status page, in headless Chromium.

mod live;
mod scripted;

use testbed::{Browser, Controller};

const NODE_NAMES: &str = "#nodes tbody th";

async fn open(controller: &Controller) -> Browser {
    Browser::open(&format!("http://{}/", controller.http_address().await)).await
}
