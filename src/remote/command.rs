//! The command that runs another machine's tala, whatever ssh's configuration and the shell there.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use super::hosts::{Host, Program};
use crate::agent::Guest;
use crate::project::trusted_command;

const OPTIONS: [&str; 15] = [
    // Some of these are new in OpenSSH 8.7. It replaces the user's own list, so it has to cover that.
    "-oIgnoreUnknown=*",
    // It asks nothing, and says why it fails.
    "-oBatchMode=yes",
    "-oLogLevel=ERROR",
    "-oServerAliveInterval=10",
    // It runs the command and nothing else, with its input, and ends when that does.
    "-T",
    "-oForkAfterAuthentication=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oSessionType=default",
    "-oStdinNull=no",
    // It forwards nothing, and leaves no master behind, though it uses one that is there.
    "-x",
    "-oClearAllForwardings=yes",
    "-oControlMaster=no",
    "-oForwardAgent=no",
    "-oTunnel=no",
];

/// Where tala is installed without root. sshd's `PATH` lacks these, and no profile is read.
const FOLDERS: &str = "$HOME/.local/bin:$HOME/.cargo/bin:/usr/local/bin:/opt/homebrew/bin";

/// The ssh that runs tala with these `words` on `host`, for `guest`.
pub fn ssh(host: &Host, guest: &Guest, words: &[OsString]) -> io::Result<Command> {
    let mut arguments = vec!["--guest".into(), serde_json::to_string(guest)?.into()];
    if let Some(caller) = &guest.caller {
        arguments.extend(["--caller".into(), serde_json::to_string(caller)?.into()]);
    }
    arguments.extend_from_slice(words);
    let mut ssh = trusted_command("ssh");
    // No option reaches the ssh of a jump host. With these, its questions go unanswered.
    ssh.env("SSH_ASKPASS", "false")
        .env("SSH_ASKPASS_REQUIRE", "force");
    let line = for_any_shell(&script(&host.program, &arguments));
    ssh.args(OPTIONS).args(["--", &host.name, &line]);
    Ok(ssh)
}

/// What has `sh` run `program`.
fn script(program: &Program, arguments: &[OsString]) -> Vec<u8> {
    let mut script = format!("PATH=\"$PATH:{FOLDERS}\"; exec ").into_bytes();
    if let Some(user) = &program.home_of {
        script.extend(format!("~{user}/").bytes());
    }
    let arguments = arguments.iter().map(OsString::as_os_str);
    for word in [OsStr::new(&program.path)].into_iter().chain(arguments) {
        let parts = Vec::from_iter(word.as_bytes().split(|&byte| byte == b'\''));
        script.extend([&b"'"[..], &parts.join(&br"'\''"[..]), b"' "].concat());
    }
    script
}

/// A line that has `sh` run `script`. sshd gives it to the account's own shell, and tcsh and fish
/// each read some bytes even between quotes, so those are left for `printf` to restore.
fn for_any_shell(script: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !br"!%'\".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let format: String = script.iter().map(escape).collect();
    format!(r#"/bin/sh -c 'eval "$(printf "$0")"' '{format}'"#)
}
