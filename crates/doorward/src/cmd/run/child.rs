//! Running the command as if nothing stood between it and its caller.

use std::{ffi::c_int, fs, os::unix::process::ExitStatusExt, process::Command, sync::Arc, thread};

use anyhow::{Context, Result};
use shared_child::{SharedChild, unix::SharedChildExt};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
    iterator::{SignalsInfo, exfiltrator::WithOrigin},
};

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// The status as a shell gives it: 128 + n after signal n.
pub async fn run(mut command: Command) -> Result<u8> {
    // Before the child exists, so that no signal can end us and leave it behind.
    let ignored = ignored_signals();
    let caught = PASSED_ON.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
    let mut signals = SignalsInfo::<WithOrigin>::new(caught)?;

    let child = SharedChild::spawn(&mut command)
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let child = Arc::new(child);
    let receiver = child.clone();
    thread::spawn(move || {
        for origin in signals.forever() {
            // A terminal's Ctrl-C has no sender and has reached the child too. Agents take a second
            // one as an order to quit.
            if origin.process.is_some() || !matches!(origin.signal, SIGINT | SIGQUIT) {
                let _ = receiver.send_signal(origin.signal);
            }
        }
    });
    let status = tokio::task::spawn_blocking(move || child.wait()).await??;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX))
}

/// A bit for each signal that we were started ignoring, as under `nohup`. Catching one would stop
/// the child from inheriting that. Only Linux tells.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
