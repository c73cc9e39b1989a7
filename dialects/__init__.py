"""Op, type and attribute definitions, with their verifiers."""
