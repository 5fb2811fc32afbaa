//! Ids, errors, pages and the storage traits through which the parts of highkey meet.
