//! Threads, through rayon.

use rayon::prelude::*;

/// The size of the pool.
pub fn threads() -> usize {
    rayon::current_num_threads()
}

/// `f` of each item, in order. Waking the pool is not worth it for one item or one thread.
pub fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    f: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    let items: Vec<T> = items.into_iter().collect();
    if items.len() < 2 || threads() < 2 {
        return items.into_iter().map(f).collect();
    }
    items.into_par_iter().with_max_len(1).map(f).collect()
}
