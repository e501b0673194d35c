//! The table behind integer handles. A number is never used twice, so a stale one stays stale.

use crate::{Result, ensure, error};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

/// Something that C code may hold a handle to.
pub trait Object: Any + Send + Sync {
    /// Its name in messages.
    const KIND: &str;
}

/// An object of any kind, not yet in the table.
#[derive(Clone)]
pub struct Entry {
    kind: &'static str,
    object: Arc<dyn Any + Send + Sync>,
}

static TABLE: RwLock<BTreeMap<u64, Entry>> = RwLock::new(BTreeMap::new());
/// Starts high, so that a count or an index passed by mistake is not a handle.
static NEXT: AtomicU64 = AtomicU64::new(0x7075_0000);

impl Entry {
    pub fn new<T: Object>(object: T) -> Self {
        Self { kind: T::KIND, object: Arc::new(object) }
    }

    pub fn into_handle(self) -> u64 {
        let handle = NEXT.fetch_add(1, Relaxed);
        TABLE.write().unwrap_or_else(PoisonError::into_inner).insert(handle, self);
        handle
    }
}

pub fn insert<T: Object>(object: T) -> u64 {
    Entry::new(object).into_handle()
}

/// The object stays alive while the result does, even if another thread frees its handle.
pub fn get<T: Object>(handle: u64) -> Result<Arc<T>> {
    let found = TABLE.read().unwrap_or_else(PoisonError::into_inner).get(&handle).cloned();
    let wanted = T::KIND;
    let Entry { kind, object } = found.ok_or_else(|| {
        error!(BadHandle, "{wanted} handle {handle} was never made, or is already freed")
    })?;
    object.downcast().map_err(|_| error!(BadHandle, "handle {handle} is a {kind}, not a {wanted}"))
}

pub fn free<T: Object>(handle: u64) -> Result<()> {
    // Held until the table is unlocked, since dropping an object may wait for threads.
    let _object = get::<T>(handle)?;
    let removed = TABLE.write().unwrap_or_else(PoisonError::into_inner).remove(&handle);
    ensure!(removed.is_some(), BadHandle, "{} handle {handle} is already freed", T::KIND);
    Ok(())
}
