//! `--help` and `vsphere-provider completions`.

use tokio::process::Command;

use crate::support::*;

#[tokio::test]
async fn help_ends_with_examples_and_bash_completes_commands_and_flags() {
    for line in ["--help", "check --help", "nodes -h", "volume create --help"] {
        let ran = Ran::of(line, Command::new(BINARY).env_clear().args(line.split(' '))).await;
        assert!(ran.status == 0 && ran.output.contains("Examples:\n  # ") && !ran.output.contains('\x1b'));
    }
    let complete = r#"source <("$0" completions bash); COMP_WORDS=(vsphere-provider "$@"); COMP_CWORD=$#
        handler=$(complete -p vsphere-provider | sed 's/.*-F \([^ ]*\).*/\1/')
        "$handler" vsphere-provider "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("che", "check\n"), ("check --off", "--offline\n")] {
        let ran =
            Ran::of(typed, Command::new("bash").args(["-c", complete, BINARY]).args(typed.split(' '))).await;
        assert_eq!(ran.output, offered);
    }
    let mut completions = Command::new(BINARY);
    completions.args(["completions", "zsh"]);
    assert_eq!(status_with_closed_pipes(completions).await, Some(0));
}
