package event

// Redacted stands where a secret was removed. A command that holds it is not the one that was given, and must not run.
const Redacted = "[redacted]"
