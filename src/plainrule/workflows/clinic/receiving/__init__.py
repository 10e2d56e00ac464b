"""From scanner to PACS: series are received, reported on and, once signed, sent back."""
