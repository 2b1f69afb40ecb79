//! A replica's process: the product's whole controller, in a set of tasks that can be paused and dropped.
//!
//! The few tasks that the product gives to `tokio::spawn` are outside that set. They can reach the world only through
//! its actors and the network, and both stop with the process.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::LocalSet;
use tokio_util::task::AbortOnDropHandle;

use super::clock;
use super::journal::{self, Server, note};
use crate::csi::in_process::Controller;
use crate::services::Services;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    Paused,
    Dead,
}

pub struct Process {
    /// It reaches every server at this port, which is how the network tells whose request it has.
    pub number: u16,
    pub cut_off_from: RefCell<BTreeSet<Server>>,
    /// Set while it serves CSI.
    pub serving: RefCell<Option<(Arc<Controller>, Services)>>,
    state: watch::Sender<State>,
    tasks: RefCell<Rc<LocalSet>>,
}

/// The host name of a vCenter. No name server resolves it.
pub fn vcenter_host(site: usize) -> String {
    format!("vc{site}.invalid")
}

impl Process {
    pub fn new(number: u16) -> Self {
        let (cut_off_from, serving, tasks) = Default::default();
        Self { number, cut_off_from, serving, state: watch::Sender::new(State::Running), tasks }
    }

    pub fn is_running(&self) -> bool {
        *self.state.borrow() == State::Running
    }

    pub fn set_state(&self, state: State) {
        if *self.state.borrow() != State::Dead {
            self.state.send_replace(state);
        }
    }

    /// Waits out a pause, and returns whether the process is alive.
    pub async fn awake(&self) -> bool {
        self.await_state(|state| *state != State::Paused).await == State::Running
    }

    async fn await_state(&self, is_wanted: fn(&State) -> bool) -> State {
        *self.state.subscribe().wait_for(is_wanted).await.unwrap()
    }

    /// Runs `work` inside the process, as its gRPC server would.
    pub fn spawn<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.tasks.borrow().spawn_local(work))
    }

    /// Returns when the process is killed, or exits because it has lost the Lease.
    pub async fn run(&self, vcenters: usize, flags: &[&str]) {
        let number = self.number;
        // The product reads a pipe once, and would poll a file from another thread.
        let (config, mut writer) = std::io::pipe().unwrap();
        writeln!(writer, "[Global]\nuser = k8s\npassword = secret\ninsecure-flag = true\nport = {number}")
            .unwrap();
        for site in 0..vcenters {
            writeln!(writer, "[VirtualCenter \"{}\"]\ndatacenters = dc", vcenter_host(site)).unwrap();
        }
        drop(writer);
        let mut arguments = vec![
            "vsphere-provider".to_owned(),
            format!("--cloud-config=/dev/fd/{}", config.as_raw_fd()),
            format!("--master=http://api.invalid:{number}"),
            format!("--csi-endpoint=unix://{number}.sock"),
            "--secure-port=0".to_owned(),
        ];
        arguments.extend(flags.iter().map(|flag| flag.to_string()));

        note!("process {number} starts");
        let (tasks, span) = (self.tasks.borrow().clone(), tracing::error_span!("process", number));
        // As a task, it is polled only when it has been woken itself.
        let mut main =
            Box::pin(tasks.run_until(tasks.spawn_local(Box::pin(crate::cli::run_controller(arguments)))));
        while self.awake().await {
            let step = poll_fn(|context| {
                clock::show_time_of_day();
                span.in_scope(|| main.as_mut().poll(context))
            });
            tokio::select! {
                biased;
                _ = self.await_state(|state| *state != State::Running) => {}
                ended = step => {
                    let why = ended.unwrap().map_or_else(|error| format!("{error:#}"), |()| "a signal".into());
                    assert!(why.starts_with("lost the Lease"), "a replica has ended by itself: {why}");
                    journal::count("Leases lost", 1);
                    self.set_state(State::Dead);
                }
            }
        }
        note!("process {number} is gone");
        drop((self.serving.take(), self.tasks.take()));
    }
}
