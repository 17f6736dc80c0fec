//! Tools that let an agent wait without making model requests.

struct Component;

impl kit::setup::Guest for Component {
    fn configure(_settings: String) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

kit::export!(Component: setup);
