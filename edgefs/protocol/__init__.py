"""How models reach devices: topics, messages and signatures, without any I/O. docs/protocol.md is the reference."""
