//! Keeps a loop going until it is done, paused or stuck.

struct Component;

impl kit::setup::Guest for Component {
    fn configure(_settings: String) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

kit::export!(Component: setup);
