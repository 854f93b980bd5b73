//! A real sshd on loopback, with a home and a pid namespace of its own, behind a link that can fail.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::fixture::hooks::Hooked;
use crate::fixture::*;

pub const SSHD: &str = "/usr/sbin/sshd";

/// It runs in the server's home. Root gets that home and the shell `$0`, in this mount namespace alone.
const START: &str = r#"sed "s|^root:.*|root:x:0:0::$PWD:$0|" /etc/passwd >passwd
mount --bind passwd /etc/passwd
mount -t tmpfs none /run
mkdir /run/sshd
/usr/sbin/sshd -D -f "$PWD/sshd_config" -E "$PWD/sshd.log""#;

/// What the link does with a new connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Up,
    /// It closes it at once.
    Down,
    /// It accepts it, and says nothing.
    Hung,
    /// It breaks once it has carried so many bytes to the server, or from it.
    BreaksAfter(u64, u64),
}

struct Wire {
    link: Link,
    open: Vec<TcpStream>,
    /// The bytes that the last connection has carried to the server, and from it.
    carried: [u64; 2],
}

pub struct Server {
    /// Everything in its namespace ends with this.
    _sshd: Background,
    /// sshd's own port, and that of the link.
    pub port: u16,
    pub link_port: u16,
    wire: Arc<Mutex<Wire>>,
    pub world: World,
}

impl Server {
    pub fn start() -> Self {
        Self::with_shell("/bin/sh")
    }

    pub fn with_shell(shell: &str) -> Self {
        let world = World::new();
        let home = world.folder(&world.home);
        home.sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
            .ok();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {0}/host\nAuthorizedKeysFile {0}/user.pub\n\
             StrictModes no\nUsePAM no\nPidFile none\nMaxStartups 200\nPermitRootLogin yes\n",
            home.path.display()
        );
        home.write("sshd_config", config);
        let mut unshare = home.program("unshare");
        unshare.args([
            "--pid",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-ec",
            START,
            shell,
        ]);
        let mut sshd = unshare.begin();
        until("sshd listens", || {
            let log = || std::fs::read_to_string(home.path.join("sshd.log")).unwrap_or_default();
            assert!(
                sshd.child.try_wait().unwrap().is_none(),
                "it needs root and {SSHD}: {}",
                log()
            );
            log().contains("listening")
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link_port = listener.local_addr().unwrap().port();
        let wire = Arc::new(Mutex::new(Wire {
            link: Link::Up,
            open: Vec::new(),
            carried: [0; 2],
        }));
        let shared = Arc::clone(&wire);
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| relay(it, port, &shared))
        });
        Self {
            _sshd: sshd,
            port,
            link_port,
            wire,
            world,
        }
    }

    /// Breaks every open connection, and treats new ones as `link` says.
    pub fn set_link(&self, link: Link) {
        let mut wire = self.wire.lock().unwrap();
        wire.link = link;
        for stream in wire.open.drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    pub fn last_carried(&self) -> [u64; 2] {
        self.wire.lock().unwrap().carried
    }

    /// Has `here` list each of `hosts`. A name that begins with `direct` leads past the link, and
    /// `stranger` has no key.
    pub fn admit(&self, here: &World, hosts: &[&str]) {
        let (home, keys) = (here.folder(&here.home), self.world.home.display());
        let key = self.world.folder(&self.world.home).read("host.pub");
        home.write("known_hosts", format!("server {key}"));
        let config = format!(
            "Host direct*\n Port {}\nHost unknown\n HostKeyAlias other\nHost * !stranger\n IdentityFile {keys}/user\n\
             Host *\n HostName 127.0.0.1\n Port {}\n User root\n HostKeyAlias server\n IdentitiesOnly yes\n \
             IdentityFile none\n UserKnownHostsFile {}/known_hosts\n KexAlgorithms curve25519-sha256\n",
            self.port,
            self.link_port,
            home.path.display()
        );
        home.write("ssh_config", config);
        // ssh takes its home from the password file, and not from `HOME`.
        home.script(
            "path/ssh",
            r#"echo >>"$HOME/ssh.log"; exec /usr/bin/ssh -F "$HOME/ssh_config" "$@""#,
        );
        let lines = hosts.iter().map(|host| format!("{host} {TALA}\n"));
        home.write(".config/tala/hosts", String::from_iter(lines));
    }

    /// A stand-in for claude with `arguments`, which runs on the server in `project`. `client` must
    /// have been admitted.
    pub fn claude(&self, client: &World, project: &Folder, arguments: &str) -> Hooked {
        let words = project.stand_in_words(&format!("claude {arguments}"));
        let programs = std::path::Path::new(TALA).parent().unwrap().display();
        let there = format!(
            "cd {} && PATH={programs}:$PATH exec {words}",
            project.path.display()
        );
        let stand_in = client
            .folder("")
            .stand_in_by(&format!("exec ssh direct '{there}'"));
        project.hooked_by("claude", stand_in)
    }
}

fn relay(client: TcpStream, port: u16, wire: &Arc<Mutex<Wire>>) {
    let mut locked = wire.lock().unwrap();
    let limits = match locked.link {
        Link::Up => [u64::MAX; 2],
        Link::BreaksAfter(to, from) => [to, from],
        Link::Down => return,
        Link::Hung => return locked.open.push(client),
    };
    let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else {
        return;
    };
    for (way, (from, to)) in [(&client, &server), (&server, &client)]
        .into_iter()
        .enumerate()
    {
        let (from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        to.set_nodelay(true).unwrap();
        let wire = Arc::clone(wire);
        thread::spawn(move || {
            let mut limited = from.take(limits[way]);
            let _ = io::copy(&mut limited, &mut to);
            wire.lock().unwrap().carried[way] = limits[way] - limited.limit();
            let _ = to.shutdown(Shutdown::Both);
        });
    }
    locked.open.extend([client, server]);
}
