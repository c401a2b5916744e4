//! The bound on all bodies in memory together.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use doorward_policy::config::Limits;
use doorward_wire::ApiError;

use crate::respond::error;

const MOST: usize = 512 << 20;
/// A body's text, tokens and windows can take this many times its size.
const GROWTH: usize = 16;
/// Bodies up to this size draw on a pool of their own, so that huge ones cannot crowd them out.
const SMALL: usize = 1 << 20;

pub(crate) struct Budget {
    default: usize,
    /// Bytes held by small bodies, and by large ones.
    used: [AtomicUsize; 2],
}

/// One body's share. It is given back on drop.
pub(crate) struct Charge {
    budget: Arc<Budget>,
    pool_size: usize,
    bytes: usize,
}

impl Budget {
    pub fn new() -> Arc<Self> {
        let default = memory_limit().map_or(MOST, |bytes| MOST.min(bytes / GROWTH));
        Arc::new(Self { default, used: Default::default() })
    }

    pub fn charge(self: &Arc<Self>, limits: &Limits) -> Charge {
        Charge {
            budget: self.clone(),
            pool_size: limits.max_buffered_bytes.unwrap_or(self.default) / 2,
            bytes: 0,
        }
    }

    pub fn used(&self) -> usize {
        self.used.iter().map(|pool| pool.load(Relaxed)).sum()
    }

    fn pool(&self, bytes: usize) -> &AtomicUsize {
        &self.used[usize::from(bytes > SMALL)]
    }
}

impl Charge {
    /// A body that is alone in its pool always fits, so that asking again can succeed.
    pub fn grow(&mut self, more: usize) -> Result<(), ApiError> {
        let (before, after) = (self.bytes, self.bytes + more);
        let own = if (before > SMALL) == (after > SMALL) { before } else { 0 };
        let fit = |used: usize| {
            Some(used - own + after).filter(|&total| total <= self.pool_size || used == own)
        };
        let full = |_| {
            error(
                429,
                "gateway_overloaded",
                "The gateway is holding too many bodies. Please try again.",
            )
        };
        self.budget.pool(after).fetch_update(Relaxed, Relaxed, fit).map_err(full)?;
        self.budget.pool(before).fetch_sub(before - own, Relaxed);
        self.bytes = after;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.pool(self.bytes).fetch_sub(self.bytes, Relaxed);
    }
}

/// The least of the machine's memory, the container's and the process's, where Linux tells them.
fn memory_limit() -> Option<usize> {
    let group = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = group.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or_default();
    let sources = [
        ("/proc/meminfo", "MemTotal:", 1024),
        (&format!("/sys/fs/cgroup{group}/memory.max"), "", 1),
        ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", 1),
        ("/proc/self/limits", "Max address space", 1),
        ("/proc/self/limits", "Max data size", 1),
    ];
    let limits = sources.into_iter().filter_map(|(file, label, unit)| {
        let text = fs::read_to_string(file).ok()?;
        let value =
            text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?;
        value.parse::<usize>().ok()?.checked_mul(unit)
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_bodies_fill_only_their_own_pool_and_give_it_back() {
        let (budget, limits) =
            (Budget::new(), Limits { max_buffered_bytes: Some(8 * SMALL), ..Limits::default() });
        let (mut first, mut second) = (budget.charge(&limits), budget.charge(&limits));
        first.grow(SMALL).unwrap();
        first.grow(9 * SMALL).unwrap();
        second.grow(SMALL).unwrap();
        assert_eq!(second.grow(1).unwrap_err().status, 429);
        assert_eq!(budget.used(), 11 * SMALL);
        drop(first);
        second.grow(1).unwrap();
        drop(second);
        assert_eq!(budget.used(), 0);
    }
}
