"""Who was told what: an append-only hash chain of decisions, documents and clinicians' notes."""
