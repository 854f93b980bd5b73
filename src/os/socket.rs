//! Connections to a Unix socket, as the same type as those to a port.
//!
//! std reads, writes, times and shuts down both kinds with the same calls. So each is kept as a
//! `TcpStream`, and one body of code serves both.

use std::io;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use super::sys;

/// The most bytes in a socket's path, on every Unix.
const PATH_LIMIT: usize = 103;

pub fn accept(listener: &UnixListener) -> io::Result<TcpStream> {
    Ok(OwnedFd::from(listener.accept()?.0).into())
}

/// Connects to the socket `name` in `folder`, however long that path is. It fails as `WouldBlock`
/// if the socket's queue is full.
pub fn connect(folder: &Path, name: &str) -> io::Result<TcpStream> {
    let connect_in = |folder: &Path| sys::connect_at_once(&folder.join(name)).map(Into::into);
    if folder.join(name).as_os_str().len() <= PATH_LIMIT {
        return connect_in(folder);
    }
    by_short_path(folder, connect_in)
}

#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn by_short_path<T>(folder: &Path, work: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    use std::os::fd::AsRawFd;
    let open = std::fs::File::open(folder)?;
    work(format!("/proc/self/fd/{}", open.as_raw_fd()).as_ref())
}

#[cfg(not(all(target_os = "linux", not(feature = "portable"))))]
fn by_short_path<T>(folder: &Path, work: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let random = super::files::random_hex().map_err(|it| io::Error::other(it.message))?;
    let link = Path::new("/tmp").join(format!("tala-{random}"));
    std::os::unix::fs::symlink(folder, &link)?;
    let result = work(&link);
    let _ = std::fs::remove_file(link);
    result
}
