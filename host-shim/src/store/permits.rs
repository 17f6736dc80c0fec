//! What a person has allowed a conversation's loop to do.

use super::{Owner, Result, Store};

/// They are kept as the state of a component, under a name that none can have.
fn owner(conversation: &str) -> Owner<'_> {
    Owner {
        conversation,
        component: "(permits)",
    }
}

impl Store {
    pub(crate) fn set_permit(
        &self,
        conversation: &str,
        name: &str,
        is_given: bool,
    ) -> Result<bool> {
        self.set_state(owner(conversation), name, is_given.then_some("true"))
    }

    pub(crate) fn has_permit(&self, conversation: &str, name: &str) -> Result<bool> {
        Ok(self.state(owner(conversation), name)?.is_some())
    }
}
