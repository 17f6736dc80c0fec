//! Cuts off stalled model requests and slows down pointless ones.

struct Component;

impl kit::setup::Guest for Component {
    fn configure(_settings: String) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

kit::export!(Component: setup);
