//! What agent transcripts say about where tokens went.
