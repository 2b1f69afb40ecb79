//! Headless Chromium with one tab, driven over the DevTools protocol.

use std::os::fd::OwnedFd;
use std::path::Path;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use crate::process::Process;
use crate::scratch::Scratch;
use crate::wait::eventually;

const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--user-data-dir=profile",
];
/// Chromium takes its orders on descriptor 3 and answers on 4, which `Command` cannot set.
const LAUNCHER: &str = r#"exec chromium "$@" 3<&0 4>&0 </dev/null"#;

/// A browser that can reach nothing but 127.0.0.1, killed when dropped.
pub struct Browser {
    pipe: Mutex<Pipe>,
    _process: Process,
    _scratch: Scratch,
}

struct Pipe {
    stream: BufReader<UnixStream>,
    last_id: u64,
    tab: Option<Value>,
    complaints: Vec<String>,
}

impl Browser {
    /// Starts Chromium, and has it go to `url`.
    pub async fn open(url: &str) -> Self {
        let (scratch, (ours, theirs)) = (Scratch::new(), UnixStream::pair().expect("sockets can be made"));
        let theirs = theirs.into_std().expect("the socket leaves the runtime");
        theirs.set_nonblocking(false).expect("the socket can block");
        let process = Process::spawn(Path::new("/bin/sh"), &scratch, |command| {
            command.args(["-c", LAUNCHER, "sh"]).args(FLAGS).stdin(OwnedFd::from(theirs));
            // It refuses to start its sandbox as root.
            command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
            command.env("HOME", scratch.path()).env("TMPDIR", scratch.path());
            command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        });
        let mut pipe = Pipe { stream: BufReader::new(ours), last_id: 0, tab: None, complaints: Vec::new() };
        let target =
            pipe.call("Target.createTarget", json!({ "url": "about:blank" })).await["targetId"].take();
        let attachment = json!({ "targetId": target, "flatten": true });
        pipe.tab = Some(pipe.call("Target.attachToTarget", attachment).await["sessionId"].take());
        for domain in ["Log", "Runtime"] {
            pipe.call(&format!("{domain}.enable"), json!({})).await;
        }
        let navigation = pipe.call("Page.navigate", json!({ "url": url })).await;
        assert!(navigation["errorText"].is_null(), "cannot open {url}: {navigation}");
        Self { pipe: Mutex::new(pipe), _process: process, _scratch: scratch }
    }

    /// The value of a JavaScript expression in the page.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let request = json!({ "expression": expression, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", request).await;
        assert!(answer["exceptionDetails"].is_null(), "{expression} failed: {answer}");
        answer["result"]["value"].take()
    }

    /// The text of each visible element that fits a CSS selector.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self
            .evaluate(&format!("{all}.filter(it => it.checkVisibility()).map(it => it.textContent)"))
            .await;
        serde_json::from_value(texts).expect("the texts are strings")
    }

    /// Waits until [`Browser::texts`] gives exactly these.
    pub async fn wait_for_texts(&self, selector: &str, wanted: &[&str]) {
        let what = format!("{selector} to read {wanted:?}");
        eventually(&what, async || self.texts(selector).await, |seen| seen == wanted).await;
    }

    /// Waits until one of [`Browser::texts`] contains `part`.
    pub async fn wait_for_mention(&self, selector: &str, part: &str) {
        let what = format!("{selector} to mention {part:?}");
        eventually(
            &what,
            async || self.texts(selector).await,
            |seen| seen.iter().any(|it| it.contains(part)),
        )
        .await;
    }

    /// Presses a key for each character. `\t` is Tab, `\r` is Enter and `\x08` is Backspace.
    pub async fn press(&self, keys: &str) {
        for character in keys.chars() {
            let (key, code) = match character {
                '\x08' => ("Backspace".into(), 8),
                '\t' => ("Tab".into(), 9),
                '\r' => ("Enter".into(), 13),
                other => (other.to_string(), 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event =
                    json!({ "type": kind, "key": key, "text": character, "windowsVirtualKeyCode": code });
                self.call("Input.dispatchKeyEvent", event).await;
            }
        }
    }

    /// Sets the size of the window, in CSS pixels.
    pub async fn resize(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen).await;
    }

    /// Loads the page afresh, at a section such as `#nodes` or at none.
    pub async fn reload_at(&self, fragment: &str) {
        let url = self.evaluate("location.origin + location.pathname").await;
        let url = format!("{}{fragment}", url.as_str().expect("an address is text"));
        for url in ["about:blank", &url] {
            self.call("Page.navigate", json!({ "url": url })).await;
        }
    }

    /// Whether the first element that fits a CSS selector is wholly in the window, with nothing on top of it.
    pub async fn is_in_sight(&self, selector: &str) -> bool {
        let test = "it => {
            if (!it?.checkVisibility()) return false;
            const { left, top, bottom, width } = it.getBoundingClientRect();
            return [top + 1, bottom - 1].every(y => it.contains(document.elementFromPoint(left + width / 2, y)));
        }";
        self.evaluate(&format!("({test})(document.querySelector({}))", json!(selector))).await == true
    }

    /// Waits until [`Browser::is_in_sight`] holds.
    pub async fn wait_for_sight_of(&self, selector: &str) {
        eventually(
            &format!("{selector} to be in sight"),
            async || self.is_in_sight(selector).await,
            |it| *it,
        )
        .await;
    }

    /// Uncaught exceptions, failed requests and breaches of the Content-Security-Policy so far.
    pub async fn complaints(&self) -> Vec<String> {
        // Events are read only on the way to an answer.
        self.evaluate("0").await;
        self.pipe.lock().await.complaints.clone()
    }

    async fn call(&self, method: &str, parameters: Value) -> Value {
        self.pipe.lock().await.call(method, parameters).await
    }
}

impl Pipe {
    async fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({ "id": self.last_id, "method": method, "params": parameters });
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        self.stream.write_all(format!("{request}\0").as_bytes()).await.expect("Chromium takes orders");
        let id = self.last_id;
        let mut answer = eventually(method, async || self.answer_to(id).await, |_| true).await;
        assert!(answer["error"].is_null(), "{method} failed: {answer}");
        answer["result"].take()
    }

    async fn answer_to(&mut self, id: u64) -> Value {
        loop {
            let mut bytes = Vec::new();
            self.stream
                .read_until(0, &mut bytes)
                .await
                .expect("Chromium answers; if it is missing, run make tools");
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended, or is missing: run make tools");
            let message: Value = serde_json::from_slice(&bytes).expect("Chromium speaks JSON");
            if message["id"] == id {
                return message;
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.complaints.push(message["params"].to_string());
            }
        }
    }
}
