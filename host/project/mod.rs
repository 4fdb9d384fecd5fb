//! What the host knows about kinds of project: their commands, manifests and test output.
