//! How every model is loaded and run.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use rten::{ModelOptions, RunOptions, ThreadPool};

/// Prepacked weights halve the time for a short input.
pub fn load_options() -> ModelOptions {
    let mut options = ModelOptions::with_all_ops();
    options.prepack_weights(true);
    options
}

/// Runs `work` where models run, so that a series of tiny runs changes thread only once.
///
/// One core a window: the scanner fills the cores with windows, which scales better than
/// splitting one window's small matrices.
pub fn on_model_thread<T: Send>(work: impl FnOnce(&RunOptions) -> T + Send) -> T {
    thread_local! {
        static POOL: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
    }
    POOL.with(|pool| on_pool(pool, work))
}

/// As [`on_model_thread`], but work that finds no other under way gets a few cores.
pub fn on_idle_cores<T: Send>(work: impl FnOnce(&RunOptions) -> T + Send) -> T {
    /// One window's matrices are too small for more.
    const MOST: usize = 4;
    static READING: AtomicUsize = AtomicUsize::new(0);
    static POOL: LazyLock<Arc<ThreadPool>> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(ThreadPool::with_num_threads(cores.min(MOST)))
    });
    let result = match READING.fetch_add(1, Relaxed) {
        0 => on_pool(&POOL, work),
        _ => on_model_thread(work),
    };
    READING.fetch_sub(1, Relaxed);
    result
}

fn on_pool<T: Send>(pool: &Arc<ThreadPool>, work: impl FnOnce(&RunOptions) -> T + Send) -> T {
    pool.run(|| work(&RunOptions::default().with_thread_pool(Some(pool.clone()))))
}
