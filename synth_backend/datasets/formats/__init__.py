"""The formats of labels: each one's reader, beside its writer if it has one."""
