//! `loop-pack serve`

use std::process::ExitCode;

use anyhow::Result;
use host_shim::{Home, serve};

#[derive(clap::Args)]
pub struct Args {
    /// Print the protocol's JSON Schema and exit
    #[arg(long)]
    schema: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    if args.schema {
        println!("{:#}", serve::schema());
    } else {
        let adapters = harnesses::ALL
            .iter()
            .filter_map(|harness| harness.adapter());
        serve::serve(home, &adapters.collect::<Vec<_>>())?;
    }
    Ok(ExitCode::SUCCESS)
}
