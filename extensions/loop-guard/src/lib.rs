//! Blocks tool calls that an unattended agent should not make.

struct Component;

impl kit::setup::Guest for Component {
    fn configure(_settings: String) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

kit::export!(Component: setup);
