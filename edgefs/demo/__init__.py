"""The whole loop on one machine: an embedded broker and a simulated pump."""
