//! A machine for the node plugin to run on: a private mount namespace, and loop devices for disks.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use tonic::transport::Channel;

use crate::csi::CsiSocket;
use crate::csi::proto::node_client::NodeClient;
use crate::eventually;
use crate::loop_disk::{LoopDisk, SYSTEM_PATH, output_of};
use crate::process::Process;
use crate::scratch::Scratch;

/// Its mounts outlast a plugin, and vanish with the test. It needs root.
pub struct NodeMachine {
    namespace_holder: Process,
    scratch: Scratch,
}

impl NodeMachine {
    /// A machine with no disks.
    pub async fn start() -> Self {
        let scratch = Scratch::new();
        for directory in ["by-id", "bin"] {
            std::fs::create_dir(scratch.path().join(directory)).expect("the directory can be made");
        }
        let namespace_holder = Process::spawn(Path::new("unshare"), &scratch, |command| {
            let script = "echo ready; exec sleep infinity";
            command.env("PATH", SYSTEM_PATH).args(["--mount", "--propagation=private", "sh", "-c", script]);
        });
        namespace_holder.wait_for_line("that it is ready", |line| line == "ready\n").await;
        Self { namespace_holder, scratch }
    }

    /// A path in the machine's own directory, as the plugin sees it.
    pub fn path(&self, name: &str) -> String {
        self.scratch.path().join(name).display().to_string()
    }

    /// The same path for the test's use, which leads through the machine's mounts.
    pub fn reach(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}", self.namespace_holder.id(), self.path(name)).into()
    }

    /// A blank disk, linked under its WWN.
    pub fn attach(&self, uuid: &str, bytes: u64) -> LoopDisk {
        LoopDisk::attach(&self.scratch.path().join("by-id"), uuid, bytes)
    }

    /// The mount table's lines for [`path`](Self::path).
    pub fn mounts_at(&self, name: &str) -> Vec<String> {
        let table = std::fs::read_to_string(format!("/proc/{}/mounts", self.namespace_holder.id()));
        let point = format!(" {} ", self.path(name).replace(' ', r"\040"));
        table
            .expect("the namespace lives")
            .lines()
            .filter(|line| line.contains(&point))
            .map(Into::into)
            .collect()
    }

    /// Runs a shell script among the machine's mounts, in its directory.
    pub fn shell(&self, script: &str) -> String {
        let script = format!("cd \"$0\"; {script}");
        output_of(
            Command::new("nsenter")
                .arg(self.entrance())
                .args(["sh", "-ec", &script])
                .arg(self.scratch.path()),
        )
    }

    /// Mounts a filesystem on which every call hangs, until the returned file is dropped.
    pub fn mount_dead(&self, name: &str) -> File {
        std::fs::create_dir(self.path(name)).expect("the directory can be made");
        // This is the server's end of a FUSE filesystem, which nobody reads.
        let server = File::options().read(true).write(true).open("/dev/fuse").expect("the kernel has FUSE");
        output_of(
            Command::new("nsenter")
                .arg(self.entrance())
                .args(["mount", "--internal-only", "--no-canonicalize", "--types=fuse"])
                .args(["--options=fd=0,rootmode=40000,user_id=0,group_id=0", "dead", &self.path(name)])
                .stdin(server.try_clone().expect("a file can be shared")),
        );
        server
    }

    /// The plugin's next run of `program` is this script, in the machine's directory. In it, `$disk` is
    /// the last argument, and `real` runs what was asked for.
    pub fn replace_once(&self, program: &str, script: &str) {
        let prelude = format!(
            "#!/bin/bash\nrm \"$0\"; cd \"${{0%/*}}/..\"; arguments=(\"$@\"); disk=${{arguments[-1]}}\n\
             real() {{ {program} \"${{arguments[@]}}\"; }}\n"
        );
        let path = self.scratch.write(program, prelude + script);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))
            .and_then(|()| std::fs::rename(&path, self.scratch.path().join("bin").join(program)))
            .expect("the script is installed");
    }

    /// Runs `binary csi-node` on this machine.
    pub async fn plugin(&self, binary: &str, flags: &[String]) -> NodePlugin {
        self.start_plugin(&[binary], flags).await
    }

    /// The same in an empty network namespace that ends with the plugin, as a pod's does.
    pub async fn plugin_off_the_network(&self, binary: &str, flags: &[String]) -> NodePlugin {
        self.start_plugin(&["unshare", "--net", binary], flags).await
    }

    async fn start_plugin(&self, program: &[&str], flags: &[String]) -> NodePlugin {
        NodePlugin::spawn("nsenter", |command| {
            command.env("PATH", format!("{}:{SYSTEM_PATH}", self.path("bin")));
            command
                .arg(self.entrance())
                .args(program)
                .args(["csi-node", "--disk-directory", &self.path("by-id")])
                .args(flags);
        })
        .await
    }

    /// Runs a program on this machine to its end, and returns what it printed.
    pub async fn run(&self, program: &Path, arguments: &[String]) -> (ExitStatus, String) {
        let scratch = Scratch::new();
        let process = Process::spawn(Path::new("nsenter"), &scratch, |command| {
            command.env("PATH", SYSTEM_PATH).arg(self.entrance()).arg(program).args(arguments);
        });
        let deadline = std::time::Duration::from_secs(300);
        let exit =
            crate::eventually_within(deadline, "its end", async || process.exit_status(), Option::is_some);
        (exit.await.unwrap(), process.log())
    }

    fn entrance(&self) -> String {
        format!("--mount=/proc/{}/ns/mnt", self.namespace_holder.id())
    }
}

/// A running `csi-node`. Dropping it kills the plugin, but not the programs that it has started.
pub struct NodePlugin {
    process: Process,
    channel: Channel,
    /// Where it serves.
    pub socket: CsiSocket,
    _scratch: Scratch,
}

impl NodePlugin {
    /// A plugin with no machine and no disks, which needs no root.
    pub async fn without_disks(binary: &str, flags: &[String]) -> Self {
        Self::spawn(binary, |command| _ = command.args(["csi-node", "--disk-directory=none"]).args(flags))
            .await
    }

    async fn spawn(program: &str, configure: impl FnOnce(&mut Command)) -> Self {
        let (scratch, socket) = (Scratch::new(), CsiSocket::default());
        let process = Process::spawn(Path::new(program), &scratch, |command| {
            configure(command);
            command.arg(socket.flag());
        });
        process.wait_for_line("that it serves", |line| line.contains("serving CSI")).await;
        Self { process, channel: socket.connect().await, socket, _scratch: scratch }
    }

    /// A client of its node service.
    pub fn client(&self) -> NodeClient<Channel> {
        NodeClient::new(self.channel.clone())
    }

    /// How many of its threads have this name.
    pub fn threads_named(&self, name: &str) -> usize {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).expect("the plugin runs");
        let names = threads.flatten().filter_map(|it| std::fs::read_to_string(it.path().join("comm")).ok());
        names.filter(|own| own.trim_end() == name).count()
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Waits until the process has ended.
    pub async fn wait_for_exit(&self) {
        eventually("the plugin's end", async || self.process.exit_status(), Option::is_some).await;
    }
}
