"""Front ends: from what users write to IR."""
